---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rootsyncsets.lockstep.dev
spec:
  group: lockstep.dev
  names:
    categories:
    - lockstep
    kind: RootSyncSet
    plural: rootsyncsets
    shortNames:
    - rss
    singular: rootsyncset
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.aggregated.total
      name: Clusters
      type: integer
    - jsonPath: .status.aggregated.ready
      name: Healthy
      type: integer
    - jsonPath: .status.source.revision
      name: Revision
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.source.release
      name: Release
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: One source, built and applied to chosen clusters.
        properties:
          spec:
            description: One source, how to build it, and where and how to apply it.
            properties:
              apply:
                default:
                  adopt: Unowned
                  createNamespace: false
                  drift: Repair
                  namespace: default
                  recreate: false
                  scope: Any
                  timeout: 5m
                  validation: DryRun
                  wait: true
                description: How objects are applied, watched and repaired.
                properties:
                  adopt:
                    default: Unowned
                    description: |-
                      Which objects that exist already are taken over.
                      - Unowned: Those that no other set or tool tracks.
                      - Always: Also those of another set, an ApplySet, Flux, Argo CD, Config Sync or a Helm release.
                      - Never: No object that exists.
                    enum:
                    - Unowned
                    - Always
                    - Never
                    type: string
                  createNamespace:
                    default: false
                    description: Creates that namespace when it is missing. It is never pruned.
                    type: boolean
                  drift:
                    default: Repair
                    description: |-
                      What happens when someone else changes an object.
                      - Repair: The declared fields are restored.
                      - Strict: Fields that were added with kubectl are removed too.
                      - Report: The change is reported and stays.
                      - Disabled: The change goes unnoticed.
                    enum:
                    - Repair
                    - Strict
                    - Report
                    - Disabled
                    type: string
                  health:
                    description: CEL expressions that replace the other health rules.
                    items:
                      description: CEL expressions that replace the built-in health check of a kind.
                      properties:
                        failed:
                          description: A CEL expression that is true when the object has failed.
                          type: string
                        group:
                          description: The API group, empty for the core group. It may begin with `*`. Any, when left out.
                          type: string
                        kind:
                          description: The kind. It may begin with `*`.
                          type: string
                        name:
                          description: The object's name. Any, when left out.
                          type: string
                        noHealth:
                          description: Has the object be ready once it is applied, whatever its status says.
                          type: boolean
                        ready:
                          description: A CEL expression that is true when the object is ready. Needed unless `noHealth` is set.
                          type: string
                      required:
                      - kind
                      type: object
                    type: array
                  ignore:
                    description: Fields that are set when an object is created, and then left to others.
                    items:
                      description: Fields that are set when an object is created, and then left to others.
                      properties:
                        group:
                          description: The API group, empty for the core group. Any, when left out.
                          type: string
                        kind:
                          description: The kind. Any, when left out.
                          type: string
                        managers:
                          description: Field managers, whose fields are left to them.
                          items:
                            type: string
                          type: array
                        name:
                          description: The object's name. Any, when left out.
                          type: string
                        namespace:
                          description: The object's namespace. Any, when left out.
                          type: string
                        paths:
                          description: JSON pointers to the fields, such as `/spec/replicas`. In a list, `[name=web]` picks the items with that value, and `*` all.
                          items:
                            type: string
                          type: array
                      type: object
                    type: array
                  namespace:
                    default: default
                    description: The namespace of namespaced objects that name none. It may hold variables.
                    type: string
                  recreate:
                    default: false
                    description: Deletes and creates an object when an immutable field of it changes.
                    type: boolean
                  scope:
                    default: Any
                    description: |-
                      Which objects the set may hold.
                      - Any: Any object.
                      - Cluster: Only cluster-scoped objects.
                      - Namespace: Only objects in the set's `apply.namespace`.
                    enum:
                    - Any
                    - Cluster
                    - Namespace
                    type: string
                  selector:
                    description: Every object must match this, and only matching objects are pruned.
                    properties:
                      matchExpressions:
                        description: Requirements that must all hold.
                        items:
                          description: A requirement whose values fit its operator.
                          properties:
                            key:
                              description: The label's key.
                              maxLength: 1024
                              pattern: ^[^\x00-\x1f]+$
                              type: string
                            operator:
                              description: How the label relates to the values.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              type: string
                            values:
                              description: The values, for `In` and `NotIn`.
                              items:
                                type: string
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                          x-kubernetes-validations:
                          - message: give values with In and NotIn, and only then
                            rule: (self.operator == 'In' || self.operator == 'NotIn') == (has(self.values) && self.values.size() > 0)
                        type: array
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: Labels that must have these values.
                        type: object
                    type: object
                  serviceAccountName:
                    description: The ServiceAccount that makes every request about the set's objects.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  serviceAccountNamespace:
                    description: The namespace of that account; by default `namespace`.
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                  temporaryNamespace:
                    description: 'Makes that namespace for this set alone, and refuses one that exists. With `deletionPolicy: Delete` it goes with the set, with all that is in it and without approval. It needs `scope: Namespace`.'
                    type: boolean
                  timeout:
                    default: 5m
                    description: How long a release or a plan may take to become healthy before it has failed.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 30s, 5m or 1h30m
                      rule: self.matches(r'^(([0-9]{1,6}(?:\.[0-9]{1,3})?)(ms|s|m|h))+$')
                    - message: must be longer than zero
                      rule: self.matches('[1-9]')
                  updateChartCRDs:
                    description: With `false`, the CRDs in a chart's `crds` folders are only created, as Helm does, and not updated.
                    type: boolean
                  validation:
                    default: DryRun
                    description: |-
                      Whether changes are tried before they are made.
                      - DryRun: Every changed object is dry-run before the first is written.
                      - None: Objects are written at once.
                    enum:
                    - DryRun
                    - None
                    type: string
                  wait:
                    default: true
                    description: Has a target be ready only once its objects are healthy. With `false` it is ready as soon as they are applied.
                    type: boolean
                type: object
              approvals:
                description: Consent to held deletions, to manual waves, and to going on without a check or an earlier release. `lockstep approve` and `lockstep skip` write it.
                items:
                  description: A person's consent to one thing. `lockstep approve` writes it.
                  properties:
                    for:
                      description: 'What is approved: `prune`, `wave/NAME`, `check/WAVE/NAME`, or `skip`.'
                      pattern: ^(prune|skip|(wave|check/[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)/[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)$
                      type: string
                    id:
                      description: The id of the held deletions, or else of the release.
                      maxLength: 1024
                      pattern: ^[^\x00-\x1f]+$
                      type: string
                  required:
                  - for
                  - id
                  type: object
                type: array
              build:
                default:
                  path: .
                description: How the files become objects.
                properties:
                  commonAnnotations:
                    additionalProperties:
                      type: string
                    description: Annotations for every object and template, as in a kustomization.
                    type: object
                  commonLabels:
                    additionalProperties:
                      type: string
                    description: Labels for every object, selector and template, as in a kustomization.
                    type: object
                  commonMetadata:
                    description: Labels and annotations for every object, and not for its selectors or templates.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        description: The annotations.
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        description: The labels.
                        type: object
                    type: object
                  components:
                    description: Kustomize components to lay over the build, relative to `path`.
                    items:
                      type: string
                    type: array
                  decryption:
                    description: Decrypts files that SOPS has encrypted.
                    properties:
                      identity:
                        description: The identity that asks its cloud's key service.
                        properties:
                          provider:
                            description: |-
                              The cloud.
                              - AWS: Amazon Web Services
                              - GCP: Google Cloud
                              - Azure: Microsoft Azure
                            enum:
                            - AWS
                            - GCP
                            - Azure
                            type: string
                          serviceAccountName:
                            description: On a hub, the ServiceAccount in this namespace whose token is exchanged with the cloud. Only the daemon's own namespace may leave it out, for the daemon's identity. With `--config`, the machine's own credentials are used.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            type: string
                        required:
                        - provider
                        type: object
                      secretRef:
                        description: The Secret with age keys as `*.agekey`, PGP keys as `*.asc`, or a token as `sops.vault-token`.
                        properties:
                          name:
                            description: The name of the Secret or ConfigMap.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            type: string
                        required:
                        - name
                        type: object
                      vaultAddress:
                        description: The Vault or OpenBao that the token is for. It goes to no other, whatever a file names.
                        maxLength: 2048
                        pattern: ^https?://[^\x00-\x20@?#]+$
                        type: string
                    type: object
                    x-kubernetes-validations:
                    - message: give secretRef or identity; vaultAddress needs secretRef
                      rule: has(self.secretRef) || (has(self.identity) && !has(self.vaultAddress))
                  helm:
                    description: How to render a chart. Every string in it may hold variables.
                    properties:
                      chart:
                        description: An upstream chart to render beside what is at `path`.
                        properties:
                          identity:
                            description: The identity in a cloud to log in to its registry as instead.
                            properties:
                              provider:
                                description: |-
                                  The cloud.
                                  - AWS: Amazon Web Services
                                  - GCP: Google Cloud
                                  - Azure: Microsoft Azure
                                enum:
                                - AWS
                                - GCP
                                - Azure
                                type: string
                              serviceAccountName:
                                description: On a hub, the ServiceAccount in this namespace whose token is exchanged with the cloud. Only the daemon's own namespace may leave it out, for the daemon's identity. With `--config`, the machine's own credentials are used.
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                type: string
                            required:
                            - provider
                            type: object
                          insecure:
                            default: false
                            description: Reaches an `oci://` registry over plain HTTP.
                            type: boolean
                          name:
                            description: The chart's name.
                            type: string
                          secretRef:
                            description: The Secret that holds the credentials.
                            properties:
                              name:
                                description: The name of the Secret or ConfigMap.
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                type: string
                            required:
                            - name
                            type: object
                          url:
                            description: A chart repository (`https://`) or a registry path that holds charts (`oci://`).
                            type: string
                          version:
                            description: An exact version, or a range in Helm's syntax. Without it, the highest release.
                            maxLength: 256
                            type: string
                            x-kubernetes-validations:
                            - message: must be a version or a range, such as 1.2.3, 1.x, ^1.2 or '>=1.2 <2 || 3.x'
                              rule: self.matches(r'\$\{|^ *(v?([0-9]+|[xX*])(\.([0-9]+|[xX*])){0,2}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)? +- +v?([0-9]+|[xX*])(\.([0-9]+|[xX*])){0,2}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?|(=|!=|>=|=>|<=|=<|>|<|~>|~|\^)? *v?([0-9]+|[xX*])(\.([0-9]+|[xX*])){0,2}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?)(( *, *| +| *\|\| *)(v?([0-9]+|[xX*])(\.([0-9]+|[xX*])){0,2}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)? +- +v?([0-9]+|[xX*])(\.([0-9]+|[xX*])){0,2}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?|(=|!=|>=|=>|<=|=<|>|<|~>|~|\^)? *v?([0-9]+|[xX*])(\.([0-9]+|[xX*])){0,2}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?))* *$')
                        required:
                        - url
                        - name
                        type: object
                        x-kubernetes-validations:
                        - message: give secretRef or identity, not both
                          rule: '!(has(self.secretRef) && has(self.identity))'
                      releaseName:
                        description: The release's name; by default the set's.
                        type: string
                      runTests:
                        description: Runs the chart's tests once a release is healthy. One that fails fails the release.
                        type: boolean
                      skipCRDs:
                        description: Leaves out what is in the `crds` folders of the chart and its subcharts.
                        type: boolean
                      values:
                        description: Values. They win over `valuesFrom` and `valuesFiles`.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      valuesFiles:
                        description: Files of values, relative to the build's `path` or else to the source's root. A later one wins.
                        items:
                          type: string
                        type: array
                      valuesFrom:
                        description: Secrets and ConfigMaps that hold values, by default under `values.yaml`. They win over `valuesFiles`, and a later one wins.
                        items:
                          description: A Secret or ConfigMap that holds chart values; the usual key is `values.yaml`.
                          properties:
                            configMapRef:
                              description: A ConfigMap in the set's namespace.
                              properties:
                                key:
                                  description: The key to read, where it is not the usual one.
                                  maxLength: 1024
                                  pattern: ^[^\x00-\x1f]+$
                                  type: string
                                name:
                                  description: The name of the Secret or ConfigMap.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  type: string
                              required:
                              - name
                              type: object
                            optional:
                              description: Builds without it while it does not exist.
                              type: boolean
                            secretRef:
                              description: A Secret in the set's namespace. Its values are never shown.
                              properties:
                                key:
                                  description: The key to read, where it is not the usual one.
                                  maxLength: 1024
                                  pattern: ^[^\x00-\x1f]+$
                                  type: string
                                name:
                                  description: The name of the Secret or ConfigMap.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  type: string
                              required:
                              - name
                              type: object
                            targetPath:
                              description: Takes the key's content as the one value at this path, such as `auth.password`. It wins over all other values.
                              maxLength: 250
                              pattern: ^([^\].\[\\]|\\\.)+(\[[0-9]{1,3}\])*(\.([^\].\[\\]|\\\.)+(\[[0-9]{1,3}\])*)*$
                              type: string
                          type: object
                          x-kubernetes-validations:
                          - message: give exactly one of secretRef and configMapRef
                            rule: has(self.secretRef) != has(self.configMapRef)
                        type: array
                    type: object
                  ignore:
                    description: Further lines for the `.sourceignore` at the root of the source. They may hold variables.
                    items:
                      type: string
                    type: array
                  images:
                    description: Images to replace, as in a kustomization, or to follow in their registry.
                    items:
                      description: A container image to replace.
                      properties:
                        digest:
                          description: The digest to use instead of a tag.
                          type: string
                        follow:
                          description: Takes the tag and its digest from the registry. Each new image is a release.
                          properties:
                            identity:
                              description: The identity in a cloud to log in as instead.
                              properties:
                                provider:
                                  description: |-
                                    The cloud.
                                    - AWS: Amazon Web Services
                                    - GCP: Google Cloud
                                    - Azure: Microsoft Azure
                                  enum:
                                  - AWS
                                  - GCP
                                  - Azure
                                  type: string
                                serviceAccountName:
                                  description: On a hub, the ServiceAccount in this namespace whose token is exchanged with the cloud. Only the daemon's own namespace may leave it out, for the daemon's identity. With `--config`, the machine's own credentials are used.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  type: string
                              required:
                              - provider
                              type: object
                            insecure:
                              description: Reaches the registry over plain HTTP.
                              type: boolean
                            interval:
                              description: How often to look for a new image; by default as often as for a new revision.
                              maxLength: 32
                              type: string
                              x-kubernetes-validations:
                              - message: must be a duration such as 30s, 5m or 1h30m
                                rule: self.matches(r'^(([0-9]{1,6}(?:\.[0-9]{1,3})?)(ms|s|m|h))+$')
                              - message: must be longer than zero
                                rule: self.matches('[1-9]')
                            order:
                              description: |-
                                How the tags that `pattern` matches are ordered.
                                - Numeric: As whole numbers. A tag that gives none is passed over.
                                - Alphabetical: As text, which suits dates.
                              enum:
                              - Numeric
                              - Alphabetical
                              type: string
                            pattern:
                              description: Follows the last of the tags that this regular expression matches. They are ordered by what its first group matches, or else by their whole name.
                              maxLength: 1024
                              pattern: ^[^\x00-\x1f]+$
                              type: string
                            secretRef:
                              description: The Secret that holds the credentials, as for a source.
                              properties:
                                name:
                                  description: The name of the Secret or ConfigMap.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  type: string
                              required:
                              - name
                              type: object
                            semver:
                              description: Follows the tag with the highest version in this range, in Helm's syntax.
                              maxLength: 256
                              type: string
                              x-kubernetes-validations:
                              - message: must be a version or a range, such as 1.2.3, 1.x, ^1.2 or '>=1.2 <2 || 3.x'
                                rule: self.matches(r'^ *(v?([0-9]+|[xX*])(\.([0-9]+|[xX*])){0,2}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)? +- +v?([0-9]+|[xX*])(\.([0-9]+|[xX*])){0,2}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?|(=|!=|>=|=>|<=|=<|>|<|~>|~|\^)? *v?([0-9]+|[xX*])(\.([0-9]+|[xX*])){0,2}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?)(( *, *| +| *\|\| *)(v?([0-9]+|[xX*])(\.([0-9]+|[xX*])){0,2}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)? +- +v?([0-9]+|[xX*])(\.([0-9]+|[xX*])){0,2}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?|(=|!=|>=|=>|<=|=<|>|<|~>|~|\^)? *v?([0-9]+|[xX*])(\.([0-9]+|[xX*])){0,2}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?))* *$')
                            tag:
                              description: Follows this tag, wherever it moves.
                              maxLength: 1024
                              pattern: ^[^\x00-\x1f]+$
                              type: string
                            upgradePolicy:
                              default: Enforce
                              description: |-
                                Which moves are allowed. With `pattern`, `Enforce` forbids a tag before the running one.
                                - Enforce: No downgrade, and no jump to another major version.
                                - Ignore: Always the highest version in the range.
                              enum:
                              - Enforce
                              - Ignore
                              type: string
                            verify:
                              description: Takes only images that one of these keys or identities has signed.
                              properties:
                                identities:
                                  description: Who may sign with cosign and no key.
                                  items:
                                    description: Who may sign without a key.
                                    properties:
                                      issuer:
                                        description: A regular expression that the whole URL of the OpenID provider must match.
                                        maxLength: 1024
                                        pattern: ^[^\x00-\x1f]+$
                                        type: string
                                      subject:
                                        description: A regular expression that the whole email address, or URL of the workflow, must match.
                                        maxLength: 1024
                                        pattern: ^[^\x00-\x1f]+$
                                        type: string
                                    required:
                                    - issuer
                                    - subject
                                    type: object
                                  type: array
                                secretRef:
                                  description: The Secret whose `*.pub`, `*.asc` and `*.sshpub` keys are trusted. A `trusted_root.json` in it replaces Sigstore's public root.
                                  properties:
                                    name:
                                      description: The name of the Secret or ConfigMap.
                                      maxLength: 253
                                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                      type: string
                                  required:
                                  - name
                                  type: object
                              type: object
                              x-kubernetes-validations:
                              - message: verify needs secretRef or identities
                                rule: has(self.secretRef) || (has(self.identities) && self.identities.size() > 0)
                          type: object
                          x-kubernetes-validations:
                          - message: give exactly one of semver, tag, and pattern with order
                            rule: '[has(self.semver), has(self.tag), has(self.pattern)].filter(is_set, is_set).size() == 1 && has(self.pattern) == has(self.order)'
                          - message: give secretRef or identity, not both
                            rule: '!(has(self.secretRef) && has(self.identity))'
                        name:
                          description: The image's name in the manifests, without a tag.
                          maxLength: 1024
                          pattern: ^[^\x00-\x1f]+$
                          type: string
                        newName:
                          description: The name to use instead.
                          type: string
                        newTag:
                          description: The tag to use instead.
                          type: string
                      required:
                      - name
                      type: object
                      x-kubernetes-validations:
                      - message: an image that is followed takes neither newTag nor digest
                        rule: '!has(self.follow) || !(has(self.newTag) || has(self.digest))'
                    maxItems: 256
                    type: array
                  imported:
                    description: Builds as the tool did that the set comes from, and leaves out that tool's own objects. `lockstep import` writes it.
                    properties:
                      from:
                        description: |-
                          The tool.
                          - Flux: Overlays edit the kustomization at the path, and a folder without one is given one.
                          - ArgoCD: Overlays edit the kustomization at the path, and its hooks win over Helm's.
                          - ConfigSync: The build is Lockstep's own.
                        enum:
                        - Flux
                        - ArgoCD
                        - ConfigSync
                        type: string
                      objects:
                        additionalProperties:
                          type: string
                        description: A hash of each object in the build that the import has read, by `KIND/NAMESPACE/NAME`. The condition `ImportOutdated` tells when the build has others.
                        type: object
                    required:
                    - from
                    type: object
                  jsonnet:
                    description: What `.jsonnet` files are given.
                    properties:
                      extVars:
                        description: The values of `std.extVar`.
                        items:
                          description: An external variable or a top-level argument.
                          properties:
                            code:
                              description: Reads the value as Jsonnet, and not as a string.
                              type: boolean
                            name:
                              description: Its name.
                              maxLength: 1024
                              pattern: ^[^\x00-\x1f]+$
                              type: string
                            value:
                              description: Its value. It may hold variables.
                              type: string
                          required:
                          - name
                          - value
                          type: object
                        type: array
                      libs:
                        description: Folders to import from, from the root of the source. A later one wins.
                        items:
                          type: string
                        type: array
                      tlas:
                        description: The arguments of a file that is a function.
                        items:
                          description: An external variable or a top-level argument.
                          properties:
                            code:
                              description: Reads the value as Jsonnet, and not as a string.
                              type: boolean
                            name:
                              description: Its name.
                              maxLength: 1024
                              pattern: ^[^\x00-\x1f]+$
                              type: string
                            value:
                              description: Its value. It may hold variables.
                              type: string
                          required:
                          - name
                          - value
                          type: object
                        type: array
                    type: object
                  loadRestrictor:
                    description: |-
                      Which files a kustomization may read; by default `RootOnly`.
                      - RootOnly: Those in and below its own folder, as with kustomize
                      - None: Any file of the source, as with Flux
                    enum:
                    - RootOnly
                    - None
                    type: string
                  namePrefix:
                    description: Goes before the name of every object, as in a kustomization.
                    type: string
                  nameSuffix:
                    description: Goes after the name of every object, as in a kustomization.
                    type: string
                  namespace:
                    description: Moves every namespaced object to this namespace, as in a kustomization.
                    type: string
                  patches:
                    description: Patches to lay over the build, as in a kustomization.
                    items:
                      description: A strategic merge patch or a JSON patch.
                      properties:
                        options:
                          description: What the patch may change.
                          properties:
                            allowKindChange:
                              default: false
                              description: Lets the patch change the object's kind.
                              type: boolean
                            allowNameChange:
                              default: false
                              description: Lets the patch rename the object.
                              type: boolean
                          type: object
                        patch:
                          description: The text of a strategic merge patch or a JSON patch.
                          type: string
                        path:
                          description: A file of the source that holds the patch, relative to the build's `path`.
                          type: string
                        target:
                          description: The objects to patch. Without it, the one that the patch names.
                          properties:
                            annotationSelector:
                              description: A selector on annotations, in the same form.
                              type: string
                            group:
                              description: The API group.
                              type: string
                            kind:
                              description: The kind.
                              type: string
                            labelSelector:
                              description: A selector on labels, such as `app=web,tier!=db`.
                              type: string
                            name:
                              description: A regular expression for the name.
                              type: string
                            namespace:
                              description: A regular expression for the namespace.
                              type: string
                            version:
                              description: The API version.
                              type: string
                          type: object
                      type: object
                      x-kubernetes-validations:
                      - message: give exactly one of patch and path
                        rule: has(self.patch) != has(self.path)
                    type: array
                  path:
                    default: .
                    description: 'The folder of the source to build: as a kustomization if it has such a file, else as a chart, else as a kpt package, else as plain manifests. It may hold variables.'
                    type: string
                  replicas:
                    description: Numbers of replicas to set, as in a kustomization.
                    items:
                      description: The number of replicas of a workload.
                      properties:
                        count:
                          description: The number.
                          minimum: 0
                          type: integer
                        name:
                          description: The workload's name.
                          maxLength: 1024
                          pattern: ^[^\x00-\x1f]+$
                          type: string
                      required:
                      - name
                      - count
                      type: object
                    type: array
                  sourceIgnore:
                    description: Passes over what `.sourceignore` files name, in a folder without a kustomization.
                    type: boolean
                  substitute:
                    description: Also replaces `${KEY}` in the objects, in all the forms that Flux has.
                    type: boolean
                  vars:
                    additionalProperties:
                      type: string
                    description: Values for `${vars.KEY}`. They win over `varsFrom`, and a TargetCluster's win over them.
                    type: object
                  varsFrom:
                    description: Secrets and ConfigMaps whose keys become variables. A later one wins.
                    items:
                      description: A Secret or ConfigMap whose keys become variables.
                      properties:
                        configMapRef:
                          description: A ConfigMap in the set's namespace.
                          properties:
                            name:
                              description: The name of the Secret or ConfigMap.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              type: string
                          required:
                          - name
                          type: object
                        optional:
                          description: Builds without it while it does not exist.
                          type: boolean
                        secretRef:
                          description: A Secret in the set's namespace. Its values are never shown.
                          properties:
                            name:
                              description: The name of the Secret or ConfigMap.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              type: string
                          required:
                          - name
                          type: object
                      type: object
                      x-kubernetes-validations:
                      - message: give exactly one of secretRef and configMapRef
                        rule: has(self.secretRef) != has(self.configMapRef)
                    type: array
                type: object
              clusters:
                description: 'The TargetClusters to apply them to: those that `selector` matches, and those in `names`.'
                properties:
                  names:
                    description: Selects TargetClusters by name, beside those that `selector` matches.
                    items:
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      type: string
                    type: array
                  namespace:
                    description: The namespace of the TargetClusters, which must grant access; by default the set's own.
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                  selector:
                    description: Selects TargetClusters by their labels; `{}` selects all.
                    properties:
                      matchExpressions:
                        description: Requirements that must all hold.
                        items:
                          description: A requirement whose values fit its operator.
                          properties:
                            key:
                              description: The label's key.
                              maxLength: 1024
                              pattern: ^[^\x00-\x1f]+$
                              type: string
                            operator:
                              description: How the label relates to the values.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              type: string
                            values:
                              description: The values, for `In` and `NotIn`.
                              items:
                                type: string
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                          x-kubernetes-validations:
                          - message: give values with In and NotIn, and only then
                            rule: (self.operator == 'In' || self.operator == 'NotIn') == (has(self.values) && self.values.size() > 0)
                        type: array
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: Labels that must have these values.
                        type: object
                    type: object
                type: object
                x-kubernetes-validations:
                - message: 'give selector or names; selector: {} selects all'
                  rule: has(self.selector) || has(self.names)
              deletionPolicy:
                default: Orphan
                description: |-
                  What happens to the objects when the set is deleted, or a cluster leaves it.
                  - Orphan: They stay, with no owner.
                  - Delete: They are deleted.
                enum:
                - Orphan
                - Delete
                type: string
              dependsOn:
                description: Sets that must be ready on a cluster before this one is applied to it.
                items:
                  description: A set that must be ready on the same cluster.
                  properties:
                    name:
                      description: The set's name.
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      type: string
                    namespace:
                      description: The set's namespace; by default this set's.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                  required:
                  - name
                  type: object
                type: array
              notify:
                description: Who is told how a release went.
                items:
                  description: A receiver of notifications.
                  properties:
                    events:
                      description: The events to send; all of them when empty.
                      items:
                        description: |-
                          Something that a receiver can be told.
                          - Ready: A release is ready on every cluster.
                          - Failed: A release does not build or has failed, or the source keeps failing.
                          - PruneHeld: A deletion waits for approval.
                          - Drifted: An object differs from its release, and was not repaired.
                          - NeedsApproval: A release waits for the approval of a wave.
                        enum:
                        - Ready
                        - Failed
                        - PruneHeld
                        - Drifted
                        - NeedsApproval
                        type: string
                      maxItems: 8
                      type: array
                    secretRef:
                      description: The Secret that holds its address and token.
                      properties:
                        name:
                          description: The name of the Secret or ConfigMap.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          type: string
                      required:
                      - name
                      type: object
                    type:
                      description: |-
                        The kind of receiver.
                        - Webhook: A signed JSON request to any URL.
                        - Slack: A message through a Slack incoming webhook.
                        - Teams: A card through a webhook of Workflows in Microsoft Teams.
                        - Discord: A message through a Discord webhook.
                        - PagerDuty: An incident at PagerDuty, which is resolved when the set is ready again.
                        - Alertmanager: An alert at Alertmanager, which fires until the set is ready again.
                        - GitHub: A status on the commit at GitHub.
                        - GitLab: A status on the commit at GitLab.
                        - Gitea: A status on the commit at Gitea or Forgejo.
                        - Bitbucket: A build status on the commit at Bitbucket Cloud or Data Center.
                        - AzureDevOps: A status on the commit at Azure DevOps.
                      enum:
                      - Webhook
                      - Slack
                      - Teams
                      - Discord
                      - PagerDuty
                      - Alertmanager
                      - GitHub
                      - GitLab
                      - Gitea
                      - Bitbucket
                      - AzureDevOps
                      type: string
                  required:
                  - type
                  - secretRef
                  type: object
                  x-kubernetes-validations:
                  - message: a commit status is only Ready or Failed, and so is an alert
                    rule: self.type in ['Webhook', 'Slack', 'Teams', 'Discord'] || !has(self.events) || self.events.all(e, e == 'Ready' || e == 'Failed')
                type: array
              paused:
                default: false
                description: Stops every write of this set, drift repair included.
                type: boolean
              pauses:
                description: Stops the writes to one object or one cluster for a time. `lockstep pause --for` writes it.
                items:
                  description: A pause that ends by itself.
                  properties:
                    cluster:
                      description: The TargetCluster that it is for; by default all.
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      type: string
                    object:
                      description: The one object that is neither written nor deleted; by default all.
                      properties:
                        kind:
                          description: Its kind in any letter case, alone or as `Kind.group`. Plurals and the usual short names do too.
                          type: string
                        name:
                          description: Its name.
                          type: string
                        namespace:
                          description: Its namespace. Any, when left out.
                          type: string
                      required:
                      - kind
                      - name
                      type: object
                    until:
                      description: When it ends.
                      format: date-time
                      type: string
                  required:
                  - until
                  type: object
                type: array
              pinnedRelease:
                description: Keeps the clusters at this earlier release. `lockstep rollback` writes it.
                maxLength: 1024
                pattern: ^[^\x00-\x1f]+$
                type: string
              planExecution:
                description: Asks for one run of a plan. `lockstep plan trigger` writes it.
                properties:
                  clusters:
                    description: The clusters to run it on; all of the set's when empty.
                    items:
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      type: string
                    type: array
                  expiresAt:
                    description: After this time it starts on no cluster.
                    format: date-time
                    type: string
                  name:
                    description: The plan to run.
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                  uid:
                    description: Identifies the run. Each value runs once on each cluster.
                    maxLength: 1024
                    pattern: ^[^\x00-\x1f]+$
                    type: string
                required:
                - name
                - uid
                type: object
              plans:
                description: Operations kept in the source, such as a backup or a migration.
                items:
                  description: A named list of steps that a person or a release triggers.
                  properties:
                    name:
                      description: The plan's name.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    phases:
                      description: Its phases.
                      items:
                        description: A group of steps.
                        properties:
                          name:
                            description: The phase's name.
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            type: string
                          steps:
                            description: Its steps.
                            items:
                              description: Applies or deletes the manifests at a path of the source, and waits for them.
                              properties:
                                apply:
                                  description: The path in the source of manifests to apply. The step ends when they are healthy.
                                  maxLength: 1024
                                  pattern: ^[^\x00-\x1f]+$
                                  type: string
                                delete:
                                  description: The path in the source of manifests to delete. The step ends when they are gone.
                                  maxLength: 1024
                                  pattern: ^[^\x00-\x1f]+$
                                  type: string
                                name:
                                  description: The step's name.
                                  maxLength: 63
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                  type: string
                              required:
                              - name
                              type: object
                              x-kubernetes-validations:
                              - message: give exactly one of apply and delete
                                rule: has(self.apply) != has(self.delete)
                            minItems: 1
                            type: array
                            x-kubernetes-list-map-keys:
                            - name
                            x-kubernetes-list-type: map
                          strategy:
                            default: Serial
                            description: |-
                              How its steps run.
                              - Serial: Each after the one before it has succeeded.
                              - Parallel: All at once.
                            enum:
                            - Serial
                            - Parallel
                            type: string
                        required:
                        - name
                        - steps
                        type: object
                      minItems: 1
                      type: array
                      x-kubernetes-list-map-keys:
                      - name
                      x-kubernetes-list-type: map
                    strategy:
                      default: Serial
                      description: |-
                        How its phases run.
                        - Serial: Each after the one before it has succeeded.
                        - Parallel: All at once.
                      enum:
                      - Serial
                      - Parallel
                      type: string
                    vars:
                      description: 'With `when: OnVarChange`, the variables whose change starts it.'
                      items:
                        maxLength: 1024
                        pattern: ^[^\x00-\x1f]+$
                        type: string
                      type: array
                    when:
                      default: Manual
                      description: |-
                        What starts it.
                        - Manual: `lockstep plan trigger`.
                        - BeforeSync: A release, before it is applied. A failure stops the release on that cluster.
                        - AfterSync: A release, once it is healthy. A failure fails the release on that cluster.
                        - OnVarChange: A change to one of the plan's `vars`.
                        - Cleanup: The deletion of the set.
                      enum:
                      - Manual
                      - BeforeSync
                      - AfterSync
                      - OnVarChange
                      - Cleanup
                      type: string
                  required:
                  - name
                  - phases
                  type: object
                  x-kubernetes-validations:
                  - message: 'give vars with when: OnVarChange, and only then'
                    rule: (self.when == 'OnVarChange') == (has(self.vars) && self.vars.size() > 0)
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              promoted:
                description: What to take from the set in `source.follow`, where that is `Manual`. `lockstep promote` writes it.
                properties:
                  images:
                    description: The images that it has followed.
                    items:
                      description: What a followed image was resolved to.
                      properties:
                        digest:
                          description: What the tag pointed to. It is empty where a promoted image had only a tag.
                          type: string
                        name:
                          description: The image's name in the manifests.
                          type: string
                        repository:
                          description: The repository that it was found in.
                          type: string
                        tag:
                          description: The tag that was chosen. It is empty where a promoted image had only a digest.
                          type: string
                      required:
                      - name
                      - repository
                      - tag
                      - digest
                      type: object
                    type: array
                  release:
                    description: The release's id in the set where it has passed.
                    type: string
                  revision:
                    description: Its revision.
                    type: string
                  time:
                    description: When the last of those was first seen. No set takes a release that is older than its own.
                    format: date-time
                    type: string
                  version:
                    description: That revision's tag or chart version.
                    type: string
                required:
                - release
                - revision
                - time
                type: object
              prune:
                default:
                  allow: []
                  budget: 50%
                  confirm: []
                  enabled: true
                description: How objects that have left the source are deleted.
                properties:
                  allow:
                    default: []
                    description: Those of `Namespace`, `PersistentVolumeClaim`, `PersistentVolume` and `CustomResourceDefinition` that may be deleted without approval.
                    items:
                      pattern: ^[^./ ][^/ ]*$
                      type: string
                    type: array
                  budget:
                    default: 50%
                    description: Deleting more than this, and more than 10 objects, needs approval. A percentage is of the objects that the set had before the release.
                    maximum: 4294967295
                    minimum: 0
                    pattern: ^([0-9]{1,9}|(100|[0-9]{1,2})%)$
                    x-kubernetes-int-or-string: true
                  confirm:
                    default: []
                    description: More kinds, as `Kind.group`, whose deletion needs approval.
                    items:
                      pattern: ^[^./ ][^/ ]*$
                      type: string
                    type: array
                  enabled:
                    default: true
                    description: Deletes the objects that are no longer declared. With `false` they stay in the inventory, and are deleted once it is `true` again.
                    type: boolean
                  last:
                    description: Deletes them only once the release is healthy.
                    type: boolean
                type: object
              rejectedReleases:
                description: Releases that are to go no further. `lockstep reject` writes it.
                items:
                  maxLength: 1024
                  pattern: ^[^\x00-\x1f]+$
                  type: string
                type: array
              review:
                description: Posts on each pull request against the followed branch what it would change.
                properties:
                  secretRef:
                    description: The Secret with its `token`, and if need be `address`, `repository` and `ca.crt`.
                    properties:
                      name:
                        description: The name of the Secret or ConfigMap.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                    required:
                    - name
                    type: object
                  type:
                    description: |-
                      The kind of forge.
                      - GitHub: GitHub, or GitHub Enterprise.
                      - GitLab: GitLab, whose merge requests count as pull requests.
                      - Gitea: Gitea or Forgejo.
                    enum:
                    - GitHub
                    - GitLab
                    - Gitea
                    type: string
                required:
                - type
                - secretRef
                type: object
              rollout:
                default:
                  onFailure: Halt
                description: In which order, and when, a release reaches the clusters.
                properties:
                  onFailure:
                    default: Halt
                    description: |-
                      What happens when a wave fails.
                      - Halt: The release goes no further, and stays where it is.
                      - Rollback: The clusters that it touched return to their last healthy release.
                    enum:
                    - Halt
                    - Rollback
                    type: string
                  waves:
                    description: The waves, in order. A cluster belongs to the first that selects it, and the clusters that none selects form a last wave.
                    items:
                      description: Clusters that take a release together, once the waves before them are ready at it.
                      properties:
                        approval:
                          default: Auto
                          description: |-
                            Whether the wave waits for `lockstep approve`.
                            - Auto: It starts by itself.
                            - Manual: It starts once the release is approved for it.
                          enum:
                          - Auto
                          - Manual
                          type: string
                        approvers:
                          description: The groups whose members may approve it, or overrule its checks. By default, whoever may change the set may.
                          items:
                            maxLength: 1024
                            pattern: ^[^\x00-\x1f]+$
                            type: string
                          type: array
                        checks:
                          description: What must hold on each of its clusters throughout the soak.
                          items:
                            description: Something that is measured on each cluster of a wave, throughout its soak.
                            properties:
                              delay:
                                default: 0s
                                description: How long the release must be healthy before the measuring begins. This time is no part of the soak.
                                maxLength: 32
                                type: string
                                x-kubernetes-validations:
                                - message: must be a duration such as 30s, 5m or 1h30m
                                  rule: self.matches(r'^(([0-9]{1,6}(?:\.[0-9]{1,3})?)(ms|s|m|h))+$')
                              interval:
                                default: 30s
                                description: The time between two measurements.
                                maxLength: 32
                                type: string
                                x-kubernetes-validations:
                                - message: must be a duration such as 30s, 5m or 1h30m
                                  rule: self.matches(r'^(([0-9]{1,6}(?:\.[0-9]{1,3})?)(ms|s|m|h))+$')
                                - message: must be longer than zero
                                  rule: self.matches('[1-9]')
                              maxFailures:
                                default: 0
                                description: How many measurements may fail on a cluster before the check does.
                                minimum: 0
                                type: integer
                              name:
                                description: The check's name.
                                maxLength: 63
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                type: string
                              pass:
                                description: What each value must be, such as `value < 0.01` or `value >= 1 && value <= 5`.
                                maxLength: 100
                                type: string
                                x-kubernetes-validations:
                                - message: must be one or two comparisons, such as 'value < 0.01' or 'value >= 1 && value <= 5'
                                  rule: self.matches(r'^ *value *(<=?|>=?|[=!]=) *-?[0-9]*\.?[0-9]+([eE][-+]?[0-9]+)? *(&& *value *(<=?|>=?|[=!]=) *-?[0-9]*\.?[0-9]+([eE][-+]?[0-9]+)? *)?$')
                              prometheus:
                                description: Asks Prometheus, or a server with its API.
                                properties:
                                  address:
                                    description: The server's URL, without `/api/v1`. It may hold variables.
                                    maxLength: 1024
                                    pattern: ^[^\x00-\x1f]+$
                                    type: string
                                  headers:
                                    additionalProperties:
                                      type: string
                                    description: Headers to send, such as `X-Scope-OrgID`.
                                    type: object
                                  maxAge:
                                    default: 2m30s
                                    description: How old a sample may be. One from before the release was healthy is always too old.
                                    maxLength: 32
                                    type: string
                                    x-kubernetes-validations:
                                    - message: must be a duration such as 30s, 5m or 1h30m
                                      rule: self.matches(r'^(([0-9]{1,6}(?:\.[0-9]{1,3})?)(ms|s|m|h))+$')
                                    - message: must be longer than zero
                                      rule: self.matches('[1-9]')
                                  query:
                                    description: An instant query. It may hold variables, whose values stay text.
                                    type: string
                                required:
                                - address
                                - query
                                type: object
                              secretRef:
                                description: The Secret that holds the login and the certificate authority, under the same keys as for a source.
                                properties:
                                  name:
                                    description: The name of the Secret or ConfigMap.
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                    type: string
                                required:
                                - name
                                type: object
                              webhook:
                                description: 'Posts the release and the cluster to a URL, which answers `{"pass": true}` or `{"value": 1}`.'
                                properties:
                                  url:
                                    description: Where to post. It may hold variables.
                                    maxLength: 1024
                                    pattern: ^[^\x00-\x1f]+$
                                    type: string
                                required:
                                - url
                                type: object
                            required:
                            - name
                            type: object
                            x-kubernetes-validations:
                            - message: give exactly one of prometheus and webhook
                              rule: has(self.prometheus) != has(self.webhook)
                            - message: a check with prometheus needs pass
                              rule: '!has(self.prometheus) || has(self.pass)'
                          maxItems: 10
                          type: array
                          x-kubernetes-list-map-keys:
                          - name
                          x-kubernetes-list-type: map
                        maxFailed:
                          default: 0
                          description: How many of its clusters may fail before the wave does.
                          maximum: 4294967295
                          minimum: 0
                          pattern: ^([0-9]{1,9}|(100|[0-9]{1,2})%)$
                          x-kubernetes-int-or-string: true
                        maxParallel:
                          description: How many of its clusters may be between starting and being ready; by default all.
                          maximum: 4294967295
                          minimum: 0
                          pattern: ^([0-9]{1,9}|(100|[0-9]{1,2})%)$
                          x-kubernetes-int-or-string: true
                          x-kubernetes-validations:
                          - message: must be above zero
                            rule: self != 0 && self != '0' && self != '0%'
                        maxUnreachable:
                          default: 10%
                          description: How many of its clusters may be unreachable without holding later waves.
                          maximum: 4294967295
                          minimum: 0
                          pattern: ^([0-9]{1,9}|(100|[0-9]{1,2})%)$
                          x-kubernetes-int-or-string: true
                        name:
                          description: The wave's name.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        optional:
                          description: Whether later waves may start when none of its clusters is ready, as when it selects none or all are paused.
                          type: boolean
                        selector:
                          default: {}
                          description: Selects its clusters by their labels. Without it, all that are left.
                          properties:
                            matchExpressions:
                              description: Requirements that must all hold.
                              items:
                                description: A requirement whose values fit its operator.
                                properties:
                                  key:
                                    description: The label's key.
                                    maxLength: 1024
                                    pattern: ^[^\x00-\x1f]+$
                                    type: string
                                  operator:
                                    description: How the label relates to the values.
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    type: string
                                  values:
                                    description: The values, for `In` and `NotIn`.
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                                x-kubernetes-validations:
                                - message: give values with In and NotIn, and only then
                                  rule: (self.operator == 'In' || self.operator == 'NotIn') == (has(self.values) && self.values.size() > 0)
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: Labels that must have these values.
                              type: object
                          type: object
                        soak:
                          default: 0s
                          description: How long the wave must stay ready, from when its last cluster became so, before the next one starts.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration such as 30s, 5m or 1h30m
                            rule: self.matches(r'^(([0-9]{1,6}(?:\.[0-9]{1,3})?)(ms|s|m|h))+$')
                      required:
                      - name
                      type: object
                      x-kubernetes-validations:
                      - message: 'approvers need approval: Manual'
                        rule: '!has(self.approvers) || size(self.approvers) == 0 || self.approval == ''Manual'''
                    maxItems: 64
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  windows:
                    description: When new releases may start. Drift is repaired at all times.
                    items:
                      description: A recurring time in which new releases are allowed or denied.
                      properties:
                        duration:
                          description: How long it stays open.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration such as 30s, 5m or 1h30m
                            rule: self.matches(r'^(([0-9]{1,6}(?:\.[0-9]{1,3})?)(ms|s|m|h))+$')
                          - message: must be longer than zero
                            rule: self.matches('[1-9]')
                        schedule:
                          description: When the window opens, as a cron expression of five fields.
                          maxLength: 128
                          type: string
                          x-kubernetes-validations:
                          - message: must be a cron expression of five fields, such as '0 9 * * MON-FRI'
                            rule: self.matches('(?i)^(@(hourly|daily|weekly|monthly|yearly)|(([*]|([0-5]?[0-9])(-([0-5]?[0-9]))?)(/[1-9][0-9]?)?)(,(([*]|([0-5]?[0-9])(-([0-5]?[0-9]))?)(/[1-9][0-9]?)?))* +(([*]|([01]?[0-9]|2[0-3])(-([01]?[0-9]|2[0-3]))?)(/[1-9][0-9]?)?)(,(([*]|([01]?[0-9]|2[0-3])(-([01]?[0-9]|2[0-3]))?)(/[1-9][0-9]?)?))* +(([*]|(0?[1-9]|[12][0-9]|3[01])(-(0?[1-9]|[12][0-9]|3[01]))?)(/[1-9][0-9]?)?|[?L])(,(([*]|(0?[1-9]|[12][0-9]|3[01])(-(0?[1-9]|[12][0-9]|3[01]))?)(/[1-9][0-9]?)?|[?L]))* +(([*]|(0?[1-9]|1[0-2]|JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC)(-(0?[1-9]|1[0-2]|JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC))?)(/[1-9][0-9]?)?)(,(([*]|(0?[1-9]|1[0-2]|JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC)(-(0?[1-9]|1[0-2]|JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC))?)(/[1-9][0-9]?)?))* +(([*]|([0-7]|SUN|MON|TUE|WED|THU|FRI|SAT)(-([0-7]|SUN|MON|TUE|WED|THU|FRI|SAT))?)(/[1-9][0-9]?)?|[?]|([0-7]|SUN|MON|TUE|WED|THU|FRI|SAT)#[1-5L])(,(([*]|([0-7]|SUN|MON|TUE|WED|THU|FRI|SAT)(-([0-7]|SUN|MON|TUE|WED|THU|FRI|SAT))?)(/[1-9][0-9]?)?|[?]|([0-7]|SUN|MON|TUE|WED|THU|FRI|SAT)#[1-5L]))*)$')
                        selector:
                          default: {}
                          description: Selects the clusters that it is for by their labels. Without it, all.
                          properties:
                            matchExpressions:
                              description: Requirements that must all hold.
                              items:
                                description: A requirement whose values fit its operator.
                                properties:
                                  key:
                                    description: The label's key.
                                    maxLength: 1024
                                    pattern: ^[^\x00-\x1f]+$
                                    type: string
                                  operator:
                                    description: How the label relates to the values.
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    type: string
                                  values:
                                    description: The values, for `In` and `NotIn`.
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                                x-kubernetes-validations:
                                - message: give values with In and NotIn, and only then
                                  rule: (self.operator == 'In' || self.operator == 'NotIn') == (has(self.values) && self.values.size() > 0)
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: Labels that must have these values.
                              type: object
                          type: object
                        timeZone:
                          default: UTC
                          description: The IANA time zone of the schedule.
                          maxLength: 128
                          type: string
                          x-kubernetes-validations:
                          - message: must be an IANA time zone, such as Europe/Berlin
                            rule: self.matches('^[A-Z]') && self != 'Local' && timestamp(0).getHours(self) >= 0
                        type:
                          description: |-
                            What the window does to new releases.
                            - Allow: They start only inside this or another Allow window.
                            - Deny: They never start inside it, whatever is allowed.
                          enum:
                          - Allow
                          - Deny
                          type: string
                      required:
                      - type
                      - schedule
                      - duration
                      type: object
                    maxItems: 64
                    type: array
                type: object
              shadow:
                description: 'Only says how the clusters differ from the source: nothing is written, and no hook runs. `lockstep take-over` ends it.'
                type: boolean
              source:
                description: Where the files come from.
                properties:
                  bucket:
                    description: A folder of a bucket.
                    properties:
                      endpoint:
                        description: The server, where that is not the cloud's own.
                        maxLength: 2048
                        pattern: ^https?://[^\x00-\x20@?#]+$
                        type: string
                      region:
                        description: The region of an S3 bucket; by default `us-east-1`.
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                      url:
                        description: '`s3://BUCKET/FOLDER`, `gs://BUCKET/FOLDER` or `az://ACCOUNT/CONTAINER/FOLDER`. The folder may be left out.'
                        maxLength: 2048
                        pattern: ^(s3://|gs://|az://[a-z0-9]+/)[a-zA-Z0-9][-a-zA-Z0-9._]*(/[^\x00-\x1f]*)?$
                        type: string
                    required:
                    - url
                    type: object
                  directory:
                    description: A folder on the daemon's machine.
                    properties:
                      path:
                        description: The folder. With `--config`, it may be relative to this manifest or start with `~/`.
                        maxLength: 1024
                        pattern: ^[^\x00-\x1f]+$
                        type: string
                    required:
                    - path
                    type: object
                  follow:
                    description: Takes the newest revision and images that have passed all waves of another set.
                    properties:
                      promotion:
                        default: Auto
                        description: |-
                          Whether what has passed there waits for `lockstep promote`.
                          - Auto: The newest release that has passed is taken.
                          - Manual: The release that was last promoted is taken.
                        enum:
                        - Auto
                        - Manual
                        type: string
                      set:
                        description: The set's name, in this set's namespace.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                    required:
                    - set
                    type: object
                  git:
                    description: A git repository. Without a branch, tag, revision, commit or semver, its default branch is followed.
                    properties:
                      branch:
                        description: The branch to follow.
                        maxLength: 1024
                        pattern: ^[^\x00-\x1f]+$
                        type: string
                      commit:
                        description: The commit to stay at, by all 40 digits of its hash.
                        maxLength: 64
                        pattern: ^[0-9a-fA-F]{40}$
                        type: string
                      revision:
                        description: The branch or the tag to follow, where it is not known which it is.
                        maxLength: 1024
                        pattern: ^[^\x00-\x1f]+$
                        type: string
                      semver:
                        description: Follows the tag with the highest version in this range, in Helm's syntax.
                        maxLength: 256
                        type: string
                        x-kubernetes-validations:
                        - message: must be a version or a range, such as 1.2.3, 1.x, ^1.2 or '>=1.2 <2 || 3.x'
                          rule: self.matches(r'^ *(v?([0-9]+|[xX*])(\.([0-9]+|[xX*])){0,2}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)? +- +v?([0-9]+|[xX*])(\.([0-9]+|[xX*])){0,2}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?|(=|!=|>=|=>|<=|=<|>|<|~>|~|\^)? *v?([0-9]+|[xX*])(\.([0-9]+|[xX*])){0,2}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?)(( *, *| +| *\|\| *)(v?([0-9]+|[xX*])(\.([0-9]+|[xX*])){0,2}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)? +- +v?([0-9]+|[xX*])(\.([0-9]+|[xX*])){0,2}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?|(=|!=|>=|=>|<=|=<|>|<|~>|~|\^)? *v?([0-9]+|[xX*])(\.([0-9]+|[xX*])){0,2}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?))* *$')
                      submodules:
                        default: false
                        description: Fetches submodules, and theirs. Without it, a build that reads in one fails.
                        type: boolean
                      tag:
                        description: The tag to follow.
                        maxLength: 1024
                        pattern: ^[^\x00-\x1f]+$
                        type: string
                      tagPrefix:
                        description: With `semver`, counts only tags that start with this, such as `shop/`.
                        maxLength: 1024
                        pattern: ^[^\x00-\x1f]+$
                        type: string
                      url:
                        description: An `https://`, `http://`, `ssh://`, `git://` or `file://` URL, or `USER@HOST:PATH`.
                        maxLength: 2048
                        pattern: ^[^-\x00-\x20][^\x00-\x1f]*$
                        type: string
                    required:
                    - url
                    type: object
                    x-kubernetes-validations:
                    - message: give at most one of branch, tag, revision, commit and semver
                      rule: '[has(self.branch), has(self.tag), has(self.revision), has(self.commit), has(self.semver)] .filter(is_set, is_set).size() <= 1'
                    - message: tagPrefix needs semver
                      rule: '!has(self.tagPrefix) || has(self.semver)'
                  helm:
                    description: A Helm chart.
                    properties:
                      insecure:
                        default: false
                        description: Reaches an `oci://` registry over plain HTTP.
                        type: boolean
                      name:
                        description: The chart's name.
                        maxLength: 1024
                        pattern: ^[^\x00-\x1f]+$
                        type: string
                      url:
                        description: A chart repository (`https://`) or a registry path that holds charts (`oci://`).
                        maxLength: 2048
                        pattern: ^(https?|oci)://[^\x00-\x20]+$
                        type: string
                      version:
                        description: An exact version, or a range in Helm's syntax. Without it, the highest release.
                        maxLength: 256
                        type: string
                        x-kubernetes-validations:
                        - message: must be a version or a range, such as 1.2.3, 1.x, ^1.2 or '>=1.2 <2 || 3.x'
                          rule: self.matches(r'^ *(v?([0-9]+|[xX*])(\.([0-9]+|[xX*])){0,2}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)? +- +v?([0-9]+|[xX*])(\.([0-9]+|[xX*])){0,2}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?|(=|!=|>=|=>|<=|=<|>|<|~>|~|\^)? *v?([0-9]+|[xX*])(\.([0-9]+|[xX*])){0,2}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?)(( *, *| +| *\|\| *)(v?([0-9]+|[xX*])(\.([0-9]+|[xX*])){0,2}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)? +- +v?([0-9]+|[xX*])(\.([0-9]+|[xX*])){0,2}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?|(=|!=|>=|=>|<=|=<|>|<|~>|~|\^)? *v?([0-9]+|[xX*])(\.([0-9]+|[xX*])){0,2}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?))* *$')
                    required:
                    - url
                    - name
                    type: object
                  identity:
                    description: Logs in to a cloud's registry, its buckets or Azure DevOps without a Secret.
                    properties:
                      provider:
                        description: |-
                          The cloud.
                          - AWS: Amazon Web Services
                          - GCP: Google Cloud
                          - Azure: Microsoft Azure
                        enum:
                        - AWS
                        - GCP
                        - Azure
                        type: string
                      serviceAccountName:
                        description: On a hub, the ServiceAccount in this namespace whose token is exchanged with the cloud. Only the daemon's own namespace may leave it out, for the daemon's identity. With `--config`, the machine's own credentials are used.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                    required:
                    - provider
                    type: object
                  interval:
                    default: 15s
                    description: How often to look for a new revision.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 30s, 5m or 1h30m
                      rule: self.matches(r'^(([0-9]{1,6}(?:\.[0-9]{1,3})?)(ms|s|m|h))+$')
                    - message: must be longer than zero
                      rule: self.matches('[1-9]')
                  oci:
                    description: An OCI artifact. Without a tag, digest or semver, `latest` is followed.
                    properties:
                      digest:
                        description: The digest of the manifest to stay at.
                        maxLength: 71
                        pattern: ^sha256:[0-9a-f]{64}$
                        type: string
                      insecure:
                        default: false
                        description: Reaches the registry over plain HTTP.
                        type: boolean
                      semver:
                        description: Follows the tag with the highest version in this range, in Helm's syntax.
                        maxLength: 256
                        type: string
                        x-kubernetes-validations:
                        - message: must be a version or a range, such as 1.2.3, 1.x, ^1.2 or '>=1.2 <2 || 3.x'
                          rule: self.matches(r'^ *(v?([0-9]+|[xX*])(\.([0-9]+|[xX*])){0,2}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)? +- +v?([0-9]+|[xX*])(\.([0-9]+|[xX*])){0,2}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?|(=|!=|>=|=>|<=|=<|>|<|~>|~|\^)? *v?([0-9]+|[xX*])(\.([0-9]+|[xX*])){0,2}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?)(( *, *| +| *\|\| *)(v?([0-9]+|[xX*])(\.([0-9]+|[xX*])){0,2}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)? +- +v?([0-9]+|[xX*])(\.([0-9]+|[xX*])){0,2}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?|(=|!=|>=|=>|<=|=<|>|<|~>|~|\^)? *v?([0-9]+|[xX*])(\.([0-9]+|[xX*])){0,2}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?))* *$')
                      tag:
                        description: The tag to follow.
                        maxLength: 1024
                        pattern: ^[^\x00-\x1f]+$
                        type: string
                      url:
                        description: The repository, as `oci://HOST/NAME`.
                        maxLength: 2048
                        pattern: ^oci://[^/\x00-\x20]+/[^:@\x00-\x20]+$
                        type: string
                    required:
                    - url
                    type: object
                    x-kubernetes-validations:
                    - message: give at most one of tag, digest and semver
                      rule: '[has(self.tag), has(self.digest), has(self.semver)].filter(is_set, is_set).size() <= 1'
                  secretRef:
                    description: The Secret that holds the credentials, under the same keys as for Flux.
                    properties:
                      name:
                        description: The name of the Secret or ConfigMap.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                    required:
                    - name
                    type: object
                  type:
                    description: The kind of source. With `follow` it may be left out, for the repository of that set.
                    enum:
                    - Git
                    - OCI
                    - Helm
                    - Bucket
                    - Directory
                    - null
                    type: string
                  upgradePolicy:
                    default: Enforce
                    description: |-
                      Which moves within a version range are allowed. An exact version always wins.
                      - Enforce: No downgrade, and no jump to another major version.
                      - Ignore: Always the highest version in the range.
                    enum:
                    - Enforce
                    - Ignore
                    type: string
                  verify:
                    description: Builds only revisions that one of these keys or identities has signed.
                    properties:
                      identities:
                        description: Who may sign with cosign and no key.
                        items:
                          description: Who may sign without a key.
                          properties:
                            issuer:
                              description: A regular expression that the whole URL of the OpenID provider must match.
                              maxLength: 1024
                              pattern: ^[^\x00-\x1f]+$
                              type: string
                            subject:
                              description: A regular expression that the whole email address, or URL of the workflow, must match.
                              maxLength: 1024
                              pattern: ^[^\x00-\x1f]+$
                              type: string
                          required:
                          - issuer
                          - subject
                          type: object
                        type: array
                      secretRef:
                        description: The Secret whose `*.pub`, `*.asc` and `*.sshpub` keys are trusted. A `trusted_root.json` in it replaces Sigstore's public root.
                        properties:
                          name:
                            description: The name of the Secret or ConfigMap.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            type: string
                        required:
                        - name
                        type: object
                    type: object
                    x-kubernetes-validations:
                    - message: verify needs secretRef or identities
                      rule: has(self.secretRef) || (has(self.identities) && self.identities.size() > 0)
                type: object
                x-kubernetes-validations:
                - message: of git, oci, helm, bucket and directory, set exactly the one that type names
                  rule: has(self.git) == (self.?type.orValue('') == 'Git') && has(self.oci) == (self.?type.orValue('') == 'OCI') && has(self.helm) == (self.?type.orValue('') == 'Helm') && has(self.bucket) == (self.?type.orValue('') == 'Bucket') && has(self.directory) == (self.?type.orValue('') == 'Directory')
                - message: give type; or give follow, which then brings the repository, login and verify of that set
                  rule: has(self.type) || (has(self.follow) && !has(self.secretRef) && !has(self.identity) && !has(self.verify))
                - message: a Directory source takes neither secretRef nor verify, and no identity
                  rule: self.?type.orValue('') != 'Directory' || !(has(self.secretRef) || has(self.identity) || has(self.verify))
                - message: a bucket has neither signatures nor earlier revisions, so it takes no verify or follow
                  rule: '!has(self.bucket) || !(has(self.verify) || has(self.follow))'
                - message: verify.identities is for registries; git commits are verified with keys
                  rule: '!has(self.git) || !has(self.verify) || !has(self.verify.identities)'
                - message: give secretRef or identity, not both
                  rule: '!(has(self.secretRef) && has(self.identity))'
            required:
            - source
            - clusters
            type: object
            x-kubernetes-validations:
            - message: a commit status needs a Git source
              rule: '!has(self.source.type) || self.source.type == ''Git'' || !has(self.notify) || self.notify.all(n, !(n.type in [''GitHub'', ''GitLab'', ''Gitea'', ''Bitbucket'', ''AzureDevOps'']))'
          status:
            default:
              observedGeneration: -1
            description: What the daemon last saw of a set.
            properties:
              actions:
                description: Who last did what with a command or on the dashboard, newest first.
                items:
                  description: Something that a command or the dashboard has done to a set.
                  properties:
                    action:
                      description: What.
                      type: string
                    time:
                      description: When.
                      format: date-time
                      type: string
                    user:
                      description: Who.
                      type: string
                  required:
                  - time
                  - user
                  - action
                  type: object
                type: array
              aggregated:
                description: How many of its clusters have got how far.
                properties:
                  applied:
                    description: Those on which the wanted release is applied in full.
                    minimum: 0
                    type: integer
                  failed:
                    description: Those on which it has failed.
                    minimum: 0
                    type: integer
                  ready:
                    description: Those on which it is healthy too.
                    minimum: 0
                    type: integer
                  total:
                    description: The clusters that the set selects.
                    minimum: 0
                    type: integer
                type: object
              conditions:
                description: The state of the set as a whole, one aspect in each.
                items:
                  description: One aspect of an object's state.
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      type: string
                    message:
                      description: Why, in a sentence.
                      type: string
                    observedGeneration:
                      description: The generation of the spec that the condition is about.
                      format: int64
                      type: integer
                    reason:
                      description: Why, in one fixed word.
                      type: string
                    status:
                      description: |-
                        Whether it holds.
                        - True: It does.
                        - False: It does not.
                        - Unknown: It is not known yet.
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    type:
                      description: |-
                        The aspect.
                        - Applied: The wanted release is applied on every cluster.
                        - Ready: The wanted release is healthy on every cluster; of a cluster, that it answers.
                        - Reconciling: Work is under way, or waits for a wave or a cluster.
                        - Stalled: Something has failed, the set is refused, or it selects no cluster.
                        - Paused: The set or one of its clusters is paused.
                        - PruneHeld: Deletions wait for approval.
                        - Drifted: Objects differ from their release, and are not repaired.
                        - ImportOutdated: The other tool's objects in the source are not those that were imported.
                        - ImageUnavailable: The last poll of a followed image failed, so the running image stays.
                      enum:
                      - Applied
                      - Ready
                      - Reconciling
                      - Stalled
                      - Paused
                      - PruneHeld
                      - Drifted
                      - ImportOutdated
                      - ImageUnavailable
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - lastTransitionTime
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              history:
                description: The last releases, newest first.
                items:
                  description: A release that some of a set's clusters run or have run.
                  properties:
                    images:
                      description: The images that it has followed.
                      items:
                        description: What a followed image was resolved to.
                        properties:
                          digest:
                            description: What the tag pointed to. It is empty where a promoted image had only a tag.
                            type: string
                          name:
                            description: The image's name in the manifests.
                            type: string
                          repository:
                            description: The repository that it was found in.
                            type: string
                          tag:
                            description: The tag that was chosen. It is empty where a promoted image had only a digest.
                            type: string
                        required:
                        - name
                        - repository
                        - tag
                        - digest
                        type: object
                      type: array
                    outcome:
                      description: |-
                        The worst that became of it on any cluster.
                        - Healthy: It became healthy.
                        - Applied: It was applied, and has not become healthy.
                        - Applying: It was applied in part.
                        - Failed: It did not become healthy, or failed a check.
                        - RolledBack: It was taken back.
                      enum:
                      - Healthy
                      - Applied
                      - Applying
                      - Failed
                      - RolledBack
                      type: string
                    release:
                      description: The release's id.
                      type: string
                    revision:
                      description: The revision that it was built from.
                      type: string
                    startTime:
                      description: When it reached its first cluster.
                      format: date-time
                      type: string
                    total:
                      description: How many clusters it reached.
                      minimum: 0
                      type: integer
                    version:
                      description: That revision's tag or chart version.
                      type: string
                    wave:
                      description: The last wave that it has reached, in a set that has any.
                      type: string
                  required:
                  - release
                  - revision
                  - startTime
                  - outcome
                  - total
                  type: object
                type: array
              observedGeneration:
                description: The generation of the spec that this status is about; -1 until a daemon has seen it.
                format: int64
                type: integer
              planExecution:
                description: How far the last triggered plan is.
                properties:
                  finishedUid:
                    description: The uid of the last run that has ended on every cluster, well or not.
                    type: string
                  message:
                    description: Where and why it failed.
                    type: string
                  name:
                    description: The plan's name.
                    type: string
                  refused:
                    description: Why `spec.planExecution` is not acted on. On a hub the API server rejects such a change.
                    properties:
                      message:
                        description: Why, in a sentence.
                        type: string
                      reason:
                        description: Why, in one fixed word.
                        type: string
                      uid:
                        description: The uid that was asked for; none when the trigger was removed.
                        type: string
                    required:
                    - reason
                    - message
                    type: object
                  state:
                    description: |-
                      How far that run is on all its clusters together.
                      - Pending: It has not begun.
                      - Running: It has begun.
                      - Succeeded: It has ended well.
                      - Failed: It has ended badly.
                    enum:
                    - Pending
                    - Running
                    - Succeeded
                    - Failed
                    type: string
                  uid:
                    description: The trigger's uid.
                    type: string
                type: object
              plans:
                description: The last run of each plan. Clusters on which it went alike share an entry.
                items:
                  description: The last run of a plan, on the clusters where it went alike.
                  properties:
                    clusters:
                      description: The names of those clusters, up to 20.
                      items:
                        type: string
                      type: array
                    message:
                      description: Why it failed.
                      type: string
                    name:
                      description: The plan's name, or `helm:EVENT` for a chart's hooks.
                      type: string
                    state:
                      description: |-
                        How far the run is.
                        - Pending: It has not begun.
                        - Running: It has begun.
                        - Succeeded: It has ended well.
                        - Failed: It has ended badly.
                      enum:
                      - Pending
                      - Running
                      - Succeeded
                      - Failed
                      type: string
                    steps:
                      description: Its steps, in the order of the plan.
                      items:
                        description: One step of a run.
                        properties:
                          phase:
                            description: The name of its phase.
                            type: string
                          state:
                            description: |-
                              How far it is.
                              - Pending: It has not begun.
                              - Running: It has begun.
                              - Succeeded: It has ended well.
                              - Failed: It has ended badly.
                            enum:
                            - Pending
                            - Running
                            - Succeeded
                            - Failed
                            type: string
                          step:
                            description: Its name.
                            type: string
                        required:
                        - phase
                        - step
                        - state
                        type: object
                      type: array
                    total:
                      description: On how many clusters the run went like this.
                      minimum: 0
                      type: integer
                    uid:
                      description: The trigger's uid; none for a run that a release started.
                      type: string
                  required:
                  - name
                  - state
                  - total
                  - clusters
                  type: object
                type: array
              promotable:
                description: What a set that follows another can take from there, newest first.
                items:
                  description: The revision and the images of a release that has passed all of a set's waves.
                  properties:
                    images:
                      description: The images that it has followed.
                      items:
                        description: What a followed image was resolved to.
                        properties:
                          digest:
                            description: What the tag pointed to. It is empty where a promoted image had only a tag.
                            type: string
                          name:
                            description: The image's name in the manifests.
                            type: string
                          repository:
                            description: The repository that it was found in.
                            type: string
                          tag:
                            description: The tag that was chosen. It is empty where a promoted image had only a digest.
                            type: string
                        required:
                        - name
                        - repository
                        - tag
                        - digest
                        type: object
                      type: array
                    release:
                      description: The release's id in the set where it has passed.
                      type: string
                    revision:
                      description: Its revision.
                      type: string
                    time:
                      description: When the last of those was first seen. No set takes a release that is older than its own.
                      format: date-time
                      type: string
                    version:
                      description: That revision's tag or chart version.
                      type: string
                  required:
                  - release
                  - revision
                  - time
                  type: object
                type: array
              releases:
                description: Where the last revisions are on their way through the waves, newest first.
                items:
                  description: Where one revision is on its way through the waves.
                  properties:
                    carriedBy:
                      description: The later release as a part of which it is in that wave.
                      type: string
                    images:
                      description: The images that its release has followed.
                      items:
                        description: What a followed image was resolved to.
                        properties:
                          digest:
                            description: What the tag pointed to. It is empty where a promoted image had only a tag.
                            type: string
                          name:
                            description: The image's name in the manifests.
                            type: string
                          repository:
                            description: The repository that it was found in.
                            type: string
                          tag:
                            description: The tag that was chosen. It is empty where a promoted image had only a digest.
                            type: string
                        required:
                        - name
                        - repository
                        - tag
                        - digest
                        type: object
                      type: array
                    phase:
                      description: |-
                        How it stands.
                        - Queued: The wave is busy with an earlier release.
                        - NeedsApproval: The wave waits for `lockstep approve`.
                        - Rolling: The wave's clusters are taking it.
                        - Soaking: They are ready, and must stay so and pass their checks.
                        - Failed: It has failed there.
                        - Withdrawn: It goes no further, as it was rejected, undone by a later commit, or left for a pin.
                        - Complete: It has passed every wave, or a later release has.
                      enum:
                      - Queued
                      - NeedsApproval
                      - Rolling
                      - Soaking
                      - Failed
                      - Withdrawn
                      - Complete
                      type: string
                    release:
                      description: The id of its release. Revisions that build the same share one.
                      type: string
                    revision:
                      description: The revision.
                      type: string
                    subject:
                      description: The first line of its commit message, or its tag or chart version.
                      type: string
                    wave:
                      description: The first wave that it has not passed.
                      type: string
                  required:
                  - release
                  - revision
                  - phase
                  type: object
                type: array
              repairs:
                description: The last changes by others that were undone, newest first.
                items:
                  description: Someone else's change to an object, which was undone.
                  properties:
                    cluster:
                      description: The name of the TargetCluster.
                      type: string
                    message:
                      description: Who had changed which fields of which object.
                      type: string
                    time:
                      description: When.
                      format: date-time
                      type: string
                  required:
                  - time
                  - cluster
                  - message
                  type: object
                type: array
              source:
                description: What the set wants on its clusters.
                properties:
                  images:
                    description: The images that it has followed.
                    items:
                      description: What a followed image was resolved to.
                      properties:
                        digest:
                          description: What the tag pointed to. It is empty where a promoted image had only a tag.
                          type: string
                        name:
                          description: The image's name in the manifests.
                          type: string
                        repository:
                          description: The repository that it was found in.
                          type: string
                        tag:
                          description: The tag that was chosen. It is empty where a promoted image had only a digest.
                          type: string
                      required:
                      - name
                      - repository
                      - tag
                      - digest
                      type: object
                    type: array
                  passedOver:
                    description: A higher or lower version that the upgrade policy refused, and why.
                    type: string
                  release:
                    description: The id of the newest release, which is wanted on every cluster in the end.
                    type: string
                  revision:
                    description: 'The newest revision fetched: a commit hash, a digest, a chart version or a folder''s hash.'
                    type: string
                  version:
                    description: The tag or chart version that led to the revision.
                    type: string
                type: object
              targets:
                description: The set on each cluster. A hub lists the 100 that most need attention.
                items:
                  description: One set on one cluster.
                  properties:
                    behindSince:
                      description: Since when it has lacked the wanted release and taken no other; absent while it has it.
                      format: date-time
                      type: string
                    cluster:
                      description: The name of the TargetCluster.
                      type: string
                    heldPrune:
                      description: The id of the deletions that wait for approval.
                      type: string
                    lastSyncTime:
                      description: When a release was last applied in full.
                      format: date-time
                      type: string
                    message:
                      description: Why, in a sentence.
                      type: string
                    notices:
                      description: What is wrong with its inventory, such as that no rollback can return to a release.
                      items:
                        type: string
                      type: array
                    objects:
                      description: How many objects the release has there. Those that wait to be pruned are not counted.
                      minimum: 0
                      type: integer
                    phase:
                      description: |-
                        Where the target stands.
                        - Pending: Nothing has been tried yet.
                        - Applying: The release is being applied.
                        - Applied: The release is applied, and is not yet healthy or has checks to pass.
                        - Ready: The release is applied and healthy.
                        - Held: The release waits for a wave, an approval, a window, a dependency or a paused object.
                        - Paused: The set or the cluster is paused, or the set is a shadow.
                        - Failed: The release could not be built or applied, or did not become healthy.
                        - Unreachable: The cluster does not answer.
                      enum:
                      - Pending
                      - Applying
                      - Applied
                      - Ready
                      - Held
                      - Paused
                      - Failed
                      - Unreachable
                      type: string
                    reason:
                      description: Why, in one fixed word.
                      type: string
                    release:
                      description: The release that was last applied in full.
                      type: string
                    revision:
                      description: The newest revision known to give what was last applied in full.
                      type: string
                    since:
                      description: Since when it has been in this phase.
                      format: date-time
                      type: string
                    wave:
                      description: The name of its wave, in a set that has any.
                      type: string
                  required:
                  - cluster
                  - phase
                  type: object
                type: array
              waves:
                description: Which release each wave is at, and how far it has got.
                items:
                  description: Which release one wave is at, and how far that has got.
                  properties:
                    approvable:
                      description: The releases that have passed the waves before a manual one, and can be approved; newest first.
                      items:
                        type: string
                      type: array
                    checks:
                      description: Its checks, each on the cluster where it goes worst.
                      items:
                        description: How a check goes on one cluster.
                        properties:
                          cluster:
                            description: The name of the TargetCluster.
                            type: string
                          message:
                            description: The last value with its bound, or why there is none.
                            type: string
                          name:
                            description: The check's name.
                            type: string
                          state:
                            description: |-
                              How far it is.
                              - Passed: It has passed throughout the soak.
                              - Overruled: A person has let the release go on without it.
                              - Running: It is being measured.
                              - Inconclusive: The last try gave nothing to judge by.
                              - Failed: More measurements have failed than it allows.
                            enum:
                            - Passed
                            - Overruled
                            - Running
                            - Inconclusive
                            - Failed
                            type: string
                        required:
                        - name
                        - cluster
                        - state
                        - message
                        type: object
                      type: array
                    name:
                      description: The wave's name, or `(rest)` for the clusters that no wave selects.
                      type: string
                    phase:
                      description: |-
                        How far it is.
                        - Waiting: An earlier wave has not passed.
                        - NeedsApproval: It is next, and waits for `lockstep approve`.
                        - Rolling: Its clusters are taking the release.
                        - Soaking: Its clusters are ready, and must stay so and pass their checks.
                        - Passed: The next wave may start.
                        - Failed: More of its clusters have failed than it allows.
                      enum:
                      - Waiting
                      - NeedsApproval
                      - Rolling
                      - Soaking
                      - Passed
                      - Failed
                      type: string
                    ready:
                      description: How many of them are ready at its release.
                      minimum: 0
                      type: integer
                    release:
                      description: The release that it works on or waits for. It may be older than the set's newest.
                      type: string
                    soakEndTime:
                      description: When its soak is over.
                      format: date-time
                      type: string
                    total:
                      description: How many clusters it has.
                      minimum: 0
                      type: integer
                  required:
                  - name
                  - phase
                  - total
                  - ready
                  type: object
                type: array
            type: object
            x-kubernetes-map-type: atomic
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: 'planExecution names an unknown plan: it is not in spec.plans'
          optionalOldSelf: true
          rule: '!has(self.spec.planExecution) || (oldSelf.hasValue() && has(oldSelf.value().spec.planExecution) && oldSelf.value().spec.planExecution == self.spec.planExecution) || (has(self.spec.plans) && self.spec.plans.exists(p, p.name == self.spec.planExecution.name))'
        - message: the Cleanup plan runs on deletion and cannot be triggered
          optionalOldSelf: true
          rule: '!has(self.spec.planExecution) || (oldSelf.hasValue() && has(oldSelf.value().spec.planExecution) && oldSelf.value().spec.planExecution == self.spec.planExecution) || !(has(self.spec.plans) && self.spec.plans.exists(p, p.name == self.spec.planExecution.name && p.when == ''Cleanup''))'
        - message: a changed planExecution needs a new uid
          rule: '!has(self.spec.planExecution) || (has(oldSelf.spec.planExecution) && oldSelf.spec.planExecution == self.spec.planExecution) || !has(oldSelf.spec.planExecution) || oldSelf.spec.planExecution.uid != self.spec.planExecution.uid'
        - message: another plan is running; wait until it has finished
          rule: '!has(self.spec.planExecution) || !(has(oldSelf.spec.planExecution) && oldSelf.?status.?planExecution.?finishedUid.orValue('''') != oldSelf.spec.planExecution.uid) || oldSelf.spec.planExecution.name == self.spec.planExecution.name'
        - message: a running plan cannot be cancelled by removing its trigger; use lockstep plan cancel
          rule: has(self.spec.planExecution) || !(has(oldSelf.spec.planExecution) && oldSelf.?status.?planExecution.?finishedUid.orValue('') != oldSelf.spec.planExecution.uid)
        - message: a plan cannot be triggered together with a change of source or vars
          rule: '!has(self.spec.planExecution) || (has(oldSelf.spec.planExecution) && oldSelf.spec.planExecution == self.spec.planExecution) || ((has(self.spec.source) ? has(oldSelf.spec.source) && self.spec.source == oldSelf.spec.source : !has(oldSelf.spec.source)) && (has(self.spec.build.vars) ? has(oldSelf.spec.build.vars) && self.spec.build.vars == oldSelf.spec.build.vars : !has(oldSelf.spec.build.vars)) && (has(self.spec.build.varsFrom) ? has(oldSelf.spec.build.varsFrom) && self.spec.build.varsFrom == oldSelf.spec.build.varsFrom : !has(oldSelf.spec.build.varsFrom)))'
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: targetclusters.lockstep.dev
spec:
  group: lockstep.dev
  names:
    categories:
    - lockstep
    kind: TargetCluster
    plural: targetclusters
    shortNames:
    - tc
    singular: targetcluster
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.version
      name: Version
      type: string
    - jsonPath: .spec.paused
      name: Paused
      type: boolean
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A cluster that RootSyncSets can be applied to.
        properties:
          spec:
            description: How to reach a cluster, and who may use it.
            properties:
              cloud:
                description: An EKS, GKE or AKS cluster, by its name.
                properties:
                  identity:
                    description: Who looks it up and logs in to it.
                    properties:
                      provider:
                        description: |-
                          The cloud.
                          - AWS: Amazon Web Services
                          - GCP: Google Cloud
                          - Azure: Microsoft Azure
                        enum:
                        - AWS
                        - GCP
                        - Azure
                        type: string
                      serviceAccountName:
                        description: On a hub, the ServiceAccount in this namespace whose token is exchanged with the cloud. Only the daemon's own namespace may leave it out, for the daemon's identity. With `--config`, the machine's own credentials are used.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                    required:
                    - provider
                    type: object
                  name:
                    description: Its ARN, `projects/PROJECT/locations/LOCATION/clusters/NAME`, or its resource id.
                    maxLength: 1024
                    type: string
                    x-kubernetes-validations:
                    - message: must be the ARN of an EKS cluster, projects/PROJECT/locations/LOCATION/clusters/NAME, or the resource id of an AKS cluster
                      rule: self.matches(r'^(arn:aws[-a-z]*:eks:[-a-z0-9]+:[0-9]+:cluster|projects/[-a-z0-9]+/locations/[-a-z0-9]+/clusters|/subscriptions/[-a-fA-F0-9]+/resource[gG]roups/[-a-zA-Z0-9_.()]+/providers/Microsoft\.ContainerService/managedClusters)/[-a-zA-Z0-9_]+$')
                required:
                - name
                - identity
                type: object
                x-kubernetes-validations:
                - message: cloud.identity.provider must be the cloud that cloud.name is of
                  rule: 'self.identity.provider == (self.name.startsWith(''arn:'') ? ''AWS'' : self.name.startsWith(''/'') ? ''Azure'' : ''GCP'')'
              grants:
                description: The other namespaces whose sets may use this cluster, each as one account.
                items:
                  description: Lets the sets of another namespace use this cluster, as one account.
                  properties:
                    from:
                      description: The namespace whose sets may use this cluster.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    serviceAccount:
                      description: The account on this cluster that makes every request about their objects.
                      properties:
                        name:
                          description: The ServiceAccount's name.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          type: string
                        namespace:
                          description: The ServiceAccount's namespace.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                      required:
                      - namespace
                      - name
                      type: object
                  required:
                  - from
                  - serviceAccount
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - from
                x-kubernetes-list-type: map
              inCluster:
                description: Set to `{}` for the cluster that the daemon runs in. Allowed only in the daemon's own namespace.
                type: object
              inventoryNamespace:
                default: lockstep-system
                description: The namespace of the cluster that holds the inventories. It is created when missing.
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
              kubeconfig:
                description: The kubeconfig that reaches the cluster.
                properties:
                  context:
                    description: The context to use. A Secret's default is its current one. A file whose contexts differ in their cluster or user needs it.
                    maxLength: 1024
                    pattern: ^[^\x00-\x1f]+$
                    type: string
                  path:
                    description: A kubeconfig file on the daemon's machine. With `--config`, it may be relative to this manifest or start with `~/`.
                    maxLength: 1024
                    pattern: ^[^\x00-\x1f]+$
                    type: string
                  secretRef:
                    description: The Secret that holds the kubeconfig, by default under `value`, `value.yaml` or `kubeconfig`. One of Argo CD's cluster Secrets does too.
                    properties:
                      key:
                        description: The key to read, where it is not the usual one.
                        maxLength: 1024
                        pattern: ^[^\x00-\x1f]+$
                        type: string
                      name:
                        description: The name of the Secret or ConfigMap.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                    required:
                    - name
                    type: object
                type: object
                x-kubernetes-validations:
                - message: kubeconfig needs exactly one of secretRef and path
                  rule: has(self.secretRef) != has(self.path)
              namespaces:
                description: When given, every read, watch and write stays inside these namespaces.
                items:
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                  type: string
                type: array
              paused:
                default: false
                description: Stops every write to this cluster, drift repair included.
                type: boolean
              server:
                description: A cluster that trusts the tokens of the hub's ServiceAccounts, by its address.
                properties:
                  address:
                    description: Its API server. The tokens have the audience `lockstep:` followed by this.
                    maxLength: 2048
                    pattern: ^https://[^\x00-\x20@?#]+$
                    type: string
                  certificateAuthority:
                    description: Its certificate authority, as PEM. Without one, the system's are trusted.
                    type: string
                  serviceAccountName:
                    description: The ServiceAccount in this namespace of the hub whose token is sent.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                required:
                - address
                - serviceAccountName
                type: object
              vars:
                additionalProperties:
                  type: string
                description: Values for `${vars.KEY}` on this cluster. They win over those of a set.
                type: object
            type: object
            x-kubernetes-validations:
            - message: give exactly one of kubeconfig, inCluster, cloud and server
              rule: '[has(self.kubeconfig), has(self.inCluster), has(self.cloud), has(self.server)].filter(is_set, is_set).size() == 1'
          status:
            default:
              observedGeneration: -1
            description: What the daemon last saw of a cluster.
            properties:
              conditions:
                description: Ready, which is true while the cluster answers, and Paused.
                items:
                  description: One aspect of an object's state.
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      type: string
                    message:
                      description: Why, in a sentence.
                      type: string
                    observedGeneration:
                      description: The generation of the spec that the condition is about.
                      format: int64
                      type: integer
                    reason:
                      description: Why, in one fixed word.
                      type: string
                    status:
                      description: |-
                        Whether it holds.
                        - True: It does.
                        - False: It does not.
                        - Unknown: It is not known yet.
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    type:
                      description: |-
                        The aspect.
                        - Applied: The wanted release is applied on every cluster.
                        - Ready: The wanted release is healthy on every cluster; of a cluster, that it answers.
                        - Reconciling: Work is under way, or waits for a wave or a cluster.
                        - Stalled: Something has failed, the set is refused, or it selects no cluster.
                        - Paused: The set or one of its clusters is paused.
                        - PruneHeld: Deletions wait for approval.
                        - Drifted: Objects differ from their release, and are not repaired.
                        - ImportOutdated: The other tool's objects in the source are not those that were imported.
                        - ImageUnavailable: The last poll of a followed image failed, so the running image stays.
                      enum:
                      - Applied
                      - Ready
                      - Reconciling
                      - Stalled
                      - Paused
                      - PruneHeld
                      - Drifted
                      - ImportOutdated
                      - ImageUnavailable
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - lastTransitionTime
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                description: The generation of the spec that this status is about; -1 until a daemon has seen it.
                format: int64
                type: integer
              version:
                description: The cluster's Kubernetes version.
                type: string
            type: object
            x-kubernetes-map-type: atomic
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: setgenerators.lockstep.dev
spec:
  group: lockstep.dev
  names:
    categories:
    - lockstep
    kind: SetGenerator
    plural: setgenerators
    shortNames:
    - sgen
    singular: setgenerator
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.sets
      name: Sets
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: One RootSyncSet for each folder, file, list item or pull request.
        properties:
          spec:
            description: Where the items come from, and the set that each becomes.
            properties:
              approvedRemoval:
                description: The id of held removals that may go ahead. `lockstep approve --generator` writes it.
                maxLength: 1024
                pattern: ^[^\x00-\x1f]+$
                type: string
              budget:
                default: 50%
                description: Removing more sets than this at once, and more than one, needs approval. So does removing all.
                maximum: 4294967295
                minimum: 0
                pattern: ^([0-9]{1,9}|(100|[0-9]{1,2})%)$
                x-kubernetes-int-or-string: true
              deletionPolicy:
                default: Orphan
                description: |-
                  What happens to its sets when the generator is deleted.
                  - Orphan: They stay, with no owner.
                  - Delete: They are deleted.
                enum:
                - Orphan
                - Delete
                type: string
              files:
                description: Makes an item of each YAML or JSON file that matches, with its fields.
                properties:
                  exclude:
                    description: Neither it nor a folder above it may match one of these.
                    items:
                      maxLength: 1024
                      pattern: ^[^\x00-\x1f]+$
                      type: string
                    type: array
                  include:
                    description: A path must match one of these.
                    items:
                      maxLength: 1024
                      pattern: ^[^\x00-\x1f]+$
                      type: string
                    type: array
                required:
                - include
                type: object
              folders:
                description: Makes an item of each folder that matches.
                properties:
                  exclude:
                    description: Neither it nor a folder above it may match one of these.
                    items:
                      maxLength: 1024
                      pattern: ^[^\x00-\x1f]+$
                      type: string
                    type: array
                  include:
                    description: A path must match one of these.
                    items:
                      maxLength: 1024
                      pattern: ^[^\x00-\x1f]+$
                      type: string
                    type: array
                required:
                - include
                type: object
              list:
                description: The items themselves.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                maxItems: 5000
                type: array
              pullRequests:
                description: Makes an item of each open pull request, whose set gets a temporary namespace.
                properties:
                  forks:
                    default: false
                    description: Also those from forks, whose authors need no rights in the repository.
                    type: boolean
                  label:
                    description: Only those with this label; by default all.
                    maxLength: 1024
                    pattern: ^[^\x00-\x1f]+$
                    type: string
                  link:
                    description: Where the pull request's status leads, with `${item.KEY}`; by default to the set's page.
                    maxLength: 1024
                    pattern: ^[^\x00-\x1f]+$
                    type: string
                  secretRef:
                    description: The Secret with its `token`, and if need be `address`, `repository` and `ca.crt`.
                    properties:
                      name:
                        description: The name of the Secret or ConfigMap.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                    required:
                    - name
                    type: object
                  type:
                    description: |-
                      The kind of forge.
                      - GitHub: GitHub, or GitHub Enterprise.
                      - GitLab: GitLab, whose merge requests count as pull requests.
                      - Gitea: Gitea or Forgejo.
                    enum:
                    - GitHub
                    - GitLab
                    - Gitea
                    type: string
                required:
                - type
                - secretRef
                type: object
              source:
                description: Where the folders, files or pull requests are. It is also the source of a template that names none.
                properties:
                  bucket:
                    description: A folder of a bucket.
                    properties:
                      endpoint:
                        description: The server, where that is not the cloud's own.
                        maxLength: 2048
                        pattern: ^https?://[^\x00-\x20@?#]+$
                        type: string
                      region:
                        description: The region of an S3 bucket; by default `us-east-1`.
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                      url:
                        description: '`s3://BUCKET/FOLDER`, `gs://BUCKET/FOLDER` or `az://ACCOUNT/CONTAINER/FOLDER`. The folder may be left out.'
                        maxLength: 2048
                        pattern: ^(s3://|gs://|az://[a-z0-9]+/)[a-zA-Z0-9][-a-zA-Z0-9._]*(/[^\x00-\x1f]*)?$
                        type: string
                    required:
                    - url
                    type: object
                  directory:
                    description: A folder on the daemon's machine.
                    properties:
                      path:
                        description: The folder. With `--config`, it may be relative to this manifest or start with `~/`.
                        maxLength: 1024
                        pattern: ^[^\x00-\x1f]+$
                        type: string
                    required:
                    - path
                    type: object
                  follow:
                    description: Takes the newest revision and images that have passed all waves of another set.
                    properties:
                      promotion:
                        default: Auto
                        description: |-
                          Whether what has passed there waits for `lockstep promote`.
                          - Auto: The newest release that has passed is taken.
                          - Manual: The release that was last promoted is taken.
                        enum:
                        - Auto
                        - Manual
                        type: string
                      set:
                        description: The set's name, in this set's namespace.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                    required:
                    - set
                    type: object
                  git:
                    description: A git repository. Without a branch, tag, revision, commit or semver, its default branch is followed.
                    properties:
                      branch:
                        description: The branch to follow.
                        maxLength: 1024
                        pattern: ^[^\x00-\x1f]+$
                        type: string
                      commit:
                        description: The commit to stay at, by all 40 digits of its hash.
                        maxLength: 64
                        pattern: ^[0-9a-fA-F]{40}$
                        type: string
                      revision:
                        description: The branch or the tag to follow, where it is not known which it is.
                        maxLength: 1024
                        pattern: ^[^\x00-\x1f]+$
                        type: string
                      semver:
                        description: Follows the tag with the highest version in this range, in Helm's syntax.
                        maxLength: 256
                        type: string
                        x-kubernetes-validations:
                        - message: must be a version or a range, such as 1.2.3, 1.x, ^1.2 or '>=1.2 <2 || 3.x'
                          rule: self.matches(r'^ *(v?([0-9]+|[xX*])(\.([0-9]+|[xX*])){0,2}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)? +- +v?([0-9]+|[xX*])(\.([0-9]+|[xX*])){0,2}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?|(=|!=|>=|=>|<=|=<|>|<|~>|~|\^)? *v?([0-9]+|[xX*])(\.([0-9]+|[xX*])){0,2}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?)(( *, *| +| *\|\| *)(v?([0-9]+|[xX*])(\.([0-9]+|[xX*])){0,2}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)? +- +v?([0-9]+|[xX*])(\.([0-9]+|[xX*])){0,2}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?|(=|!=|>=|=>|<=|=<|>|<|~>|~|\^)? *v?([0-9]+|[xX*])(\.([0-9]+|[xX*])){0,2}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?))* *$')
                      submodules:
                        default: false
                        description: Fetches submodules, and theirs. Without it, a build that reads in one fails.
                        type: boolean
                      tag:
                        description: The tag to follow.
                        maxLength: 1024
                        pattern: ^[^\x00-\x1f]+$
                        type: string
                      tagPrefix:
                        description: With `semver`, counts only tags that start with this, such as `shop/`.
                        maxLength: 1024
                        pattern: ^[^\x00-\x1f]+$
                        type: string
                      url:
                        description: An `https://`, `http://`, `ssh://`, `git://` or `file://` URL, or `USER@HOST:PATH`.
                        maxLength: 2048
                        pattern: ^[^-\x00-\x20][^\x00-\x1f]*$
                        type: string
                    required:
                    - url
                    type: object
                    x-kubernetes-validations:
                    - message: give at most one of branch, tag, revision, commit and semver
                      rule: '[has(self.branch), has(self.tag), has(self.revision), has(self.commit), has(self.semver)] .filter(is_set, is_set).size() <= 1'
                    - message: tagPrefix needs semver
                      rule: '!has(self.tagPrefix) || has(self.semver)'
                  helm:
                    description: A Helm chart.
                    properties:
                      insecure:
                        default: false
                        description: Reaches an `oci://` registry over plain HTTP.
                        type: boolean
                      name:
                        description: The chart's name.
                        maxLength: 1024
                        pattern: ^[^\x00-\x1f]+$
                        type: string
                      url:
                        description: A chart repository (`https://`) or a registry path that holds charts (`oci://`).
                        maxLength: 2048
                        pattern: ^(https?|oci)://[^\x00-\x20]+$
                        type: string
                      version:
                        description: An exact version, or a range in Helm's syntax. Without it, the highest release.
                        maxLength: 256
                        type: string
                        x-kubernetes-validations:
                        - message: must be a version or a range, such as 1.2.3, 1.x, ^1.2 or '>=1.2 <2 || 3.x'
                          rule: self.matches(r'^ *(v?([0-9]+|[xX*])(\.([0-9]+|[xX*])){0,2}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)? +- +v?([0-9]+|[xX*])(\.([0-9]+|[xX*])){0,2}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?|(=|!=|>=|=>|<=|=<|>|<|~>|~|\^)? *v?([0-9]+|[xX*])(\.([0-9]+|[xX*])){0,2}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?)(( *, *| +| *\|\| *)(v?([0-9]+|[xX*])(\.([0-9]+|[xX*])){0,2}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)? +- +v?([0-9]+|[xX*])(\.([0-9]+|[xX*])){0,2}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?|(=|!=|>=|=>|<=|=<|>|<|~>|~|\^)? *v?([0-9]+|[xX*])(\.([0-9]+|[xX*])){0,2}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?))* *$')
                    required:
                    - url
                    - name
                    type: object
                  identity:
                    description: Logs in to a cloud's registry, its buckets or Azure DevOps without a Secret.
                    properties:
                      provider:
                        description: |-
                          The cloud.
                          - AWS: Amazon Web Services
                          - GCP: Google Cloud
                          - Azure: Microsoft Azure
                        enum:
                        - AWS
                        - GCP
                        - Azure
                        type: string
                      serviceAccountName:
                        description: On a hub, the ServiceAccount in this namespace whose token is exchanged with the cloud. Only the daemon's own namespace may leave it out, for the daemon's identity. With `--config`, the machine's own credentials are used.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                    required:
                    - provider
                    type: object
                  interval:
                    default: 15s
                    description: How often to look for a new revision.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 30s, 5m or 1h30m
                      rule: self.matches(r'^(([0-9]{1,6}(?:\.[0-9]{1,3})?)(ms|s|m|h))+$')
                    - message: must be longer than zero
                      rule: self.matches('[1-9]')
                  oci:
                    description: An OCI artifact. Without a tag, digest or semver, `latest` is followed.
                    properties:
                      digest:
                        description: The digest of the manifest to stay at.
                        maxLength: 71
                        pattern: ^sha256:[0-9a-f]{64}$
                        type: string
                      insecure:
                        default: false
                        description: Reaches the registry over plain HTTP.
                        type: boolean
                      semver:
                        description: Follows the tag with the highest version in this range, in Helm's syntax.
                        maxLength: 256
                        type: string
                        x-kubernetes-validations:
                        - message: must be a version or a range, such as 1.2.3, 1.x, ^1.2 or '>=1.2 <2 || 3.x'
                          rule: self.matches(r'^ *(v?([0-9]+|[xX*])(\.([0-9]+|[xX*])){0,2}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)? +- +v?([0-9]+|[xX*])(\.([0-9]+|[xX*])){0,2}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?|(=|!=|>=|=>|<=|=<|>|<|~>|~|\^)? *v?([0-9]+|[xX*])(\.([0-9]+|[xX*])){0,2}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?)(( *, *| +| *\|\| *)(v?([0-9]+|[xX*])(\.([0-9]+|[xX*])){0,2}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)? +- +v?([0-9]+|[xX*])(\.([0-9]+|[xX*])){0,2}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?|(=|!=|>=|=>|<=|=<|>|<|~>|~|\^)? *v?([0-9]+|[xX*])(\.([0-9]+|[xX*])){0,2}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?))* *$')
                      tag:
                        description: The tag to follow.
                        maxLength: 1024
                        pattern: ^[^\x00-\x1f]+$
                        type: string
                      url:
                        description: The repository, as `oci://HOST/NAME`.
                        maxLength: 2048
                        pattern: ^oci://[^/\x00-\x20]+/[^:@\x00-\x20]+$
                        type: string
                    required:
                    - url
                    type: object
                    x-kubernetes-validations:
                    - message: give at most one of tag, digest and semver
                      rule: '[has(self.tag), has(self.digest), has(self.semver)].filter(is_set, is_set).size() <= 1'
                  secretRef:
                    description: The Secret that holds the credentials, under the same keys as for Flux.
                    properties:
                      name:
                        description: The name of the Secret or ConfigMap.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                    required:
                    - name
                    type: object
                  type:
                    description: The kind of source. With `follow` it may be left out, for the repository of that set.
                    enum:
                    - Git
                    - OCI
                    - Helm
                    - Bucket
                    - Directory
                    - null
                    type: string
                  upgradePolicy:
                    default: Enforce
                    description: |-
                      Which moves within a version range are allowed. An exact version always wins.
                      - Enforce: No downgrade, and no jump to another major version.
                      - Ignore: Always the highest version in the range.
                    enum:
                    - Enforce
                    - Ignore
                    type: string
                  verify:
                    description: Builds only revisions that one of these keys or identities has signed.
                    properties:
                      identities:
                        description: Who may sign with cosign and no key.
                        items:
                          description: Who may sign without a key.
                          properties:
                            issuer:
                              description: A regular expression that the whole URL of the OpenID provider must match.
                              maxLength: 1024
                              pattern: ^[^\x00-\x1f]+$
                              type: string
                            subject:
                              description: A regular expression that the whole email address, or URL of the workflow, must match.
                              maxLength: 1024
                              pattern: ^[^\x00-\x1f]+$
                              type: string
                          required:
                          - issuer
                          - subject
                          type: object
                        type: array
                      secretRef:
                        description: The Secret whose `*.pub`, `*.asc` and `*.sshpub` keys are trusted. A `trusted_root.json` in it replaces Sigstore's public root.
                        properties:
                          name:
                            description: The name of the Secret or ConfigMap.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            type: string
                        required:
                        - name
                        type: object
                    type: object
                    x-kubernetes-validations:
                    - message: verify needs secretRef or identities
                      rule: has(self.secretRef) || (has(self.identities) && self.identities.size() > 0)
                type: object
                x-kubernetes-validations:
                - message: of git, oci, helm, bucket and directory, set exactly the one that type names
                  rule: has(self.git) == (self.?type.orValue('') == 'Git') && has(self.oci) == (self.?type.orValue('') == 'OCI') && has(self.helm) == (self.?type.orValue('') == 'Helm') && has(self.bucket) == (self.?type.orValue('') == 'Bucket') && has(self.directory) == (self.?type.orValue('') == 'Directory')
                - message: give type; or give follow, which then brings the repository, login and verify of that set
                  rule: has(self.type) || (has(self.follow) && !has(self.secretRef) && !has(self.identity) && !has(self.verify))
                - message: a Directory source takes neither secretRef nor verify, and no identity
                  rule: self.?type.orValue('') != 'Directory' || !(has(self.secretRef) || has(self.identity) || has(self.verify))
                - message: a bucket has neither signatures nor earlier revisions, so it takes no verify or follow
                  rule: '!has(self.bucket) || !(has(self.verify) || has(self.follow))'
                - message: verify.identities is for registries; git commits are verified with keys
                  rule: '!has(self.git) || !has(self.verify) || !has(self.verify.identities)'
                - message: give secretRef or identity, not both
                  rule: '!(has(self.secretRef) && has(self.identity))'
              template:
                description: The set for an item. `${item.KEY}` in a value stands for a field of that.
                properties:
                  metadata:
                    description: Its name, labels and annotations. Its namespace is the generator's.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        description: Its annotations.
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        description: Its labels.
                        type: object
                      name:
                        description: Its name, which must differ from item to item.
                        maxLength: 1024
                        pattern: ^[^\x00-\x1f]+$
                        type: string
                    required:
                    - name
                    type: object
                  spec:
                    description: A RootSyncSet's spec. Here `deletionPolicy` is `Delete` by default.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                required:
                - metadata
                - spec
                type: object
            required:
            - template
            type: object
            x-kubernetes-validations:
            - message: give exactly one of folders, files, list and pullRequests
              rule: '[has(self.folders), has(self.files), has(self.list), has(self.pullRequests)].filter(x, x).size() == 1'
          status:
            default:
              observedGeneration: -1
            description: What the daemon reports about a generator.
            properties:
              conditions:
                description: Ready, which is true while it has exactly one set for each item.
                items:
                  description: One aspect of an object's state.
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      type: string
                    message:
                      description: Why, in a sentence.
                      type: string
                    observedGeneration:
                      description: The generation of the spec that the condition is about.
                      format: int64
                      type: integer
                    reason:
                      description: Why, in one fixed word.
                      type: string
                    status:
                      description: |-
                        Whether it holds.
                        - True: It does.
                        - False: It does not.
                        - Unknown: It is not known yet.
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    type:
                      description: |-
                        The aspect.
                        - Applied: The wanted release is applied on every cluster.
                        - Ready: The wanted release is healthy on every cluster; of a cluster, that it answers.
                        - Reconciling: Work is under way, or waits for a wave or a cluster.
                        - Stalled: Something has failed, the set is refused, or it selects no cluster.
                        - Paused: The set or one of its clusters is paused.
                        - PruneHeld: Deletions wait for approval.
                        - Drifted: Objects differ from their release, and are not repaired.
                        - ImportOutdated: The other tool's objects in the source are not those that were imported.
                        - ImageUnavailable: The last poll of a followed image failed, so the running image stays.
                      enum:
                      - Applied
                      - Ready
                      - Reconciling
                      - Stalled
                      - Paused
                      - PruneHeld
                      - Drifted
                      - ImportOutdated
                      - ImageUnavailable
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - lastTransitionTime
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              heldRemoval:
                description: The removals that wait for approval.
                properties:
                  id:
                    description: What an approval names. It changes with the sets.
                    type: string
                  sets:
                    description: Their names.
                    items:
                      type: string
                    type: array
                required:
                - id
                - sets
                type: object
              observedGeneration:
                description: The generation of the spec that this status is about; -1 until a daemon has seen it.
                format: int64
                type: integer
              sets:
                description: How many sets it has.
                minimum: 0
                type: integer
            type: object
            x-kubernetes-map-type: atomic
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: rootsyncsets.lockstep.dev
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups:
      - lockstep.dev
      apiVersions:
      - '*'
      operations:
      - UPDATE
      resources:
      - rootsyncsets
  validations:
  - expression: variables.closedWaves.all(w, variables.newApprovals.all(a, a['for'] != 'wave/' + w && !a['for'].startsWith('check/' + w + '/')))
    messageExpression: '''only its approvers may approve a wave, and you are not among those of '' + variables.closedWaves.join('', '')'
    reason: Forbidden
  - expression: size(variables.closedWaves) == 0 || object.spec.?rollout.?waves.orValue([]) == variables.oldWaves || variables.mayEscalate
    messageExpression: '''changing the waves needs the verb escalate, or to be among the approvers of '' + variables.closedWaves.join('', '')'
    reason: Forbidden
  - expression: variables.actions.all(line, line == '' || line in variables.oldActions || line.split('\t')[?1] == optional.of(request.userInfo.username)) || variables.mayEscalate
    message: a new line of the annotation lockstep.dev/actions must name the user who writes it
    reason: Forbidden
  variables:
  - expression: oldObject.spec.?rollout.?waves.orValue([])
    name: oldWaves
  - expression: variables.oldWaves.filter(w, size(w.?approvers.orValue([])) > 0 && !w.approvers.exists(g, g in request.userInfo.groups)).map(w, string(w.name))
    name: closedWaves
  - expression: object.spec.?approvals.orValue([]).filter(a, !(a in oldObject.spec.?approvals.orValue([])))
    name: newApprovals
  - expression: oldObject.metadata.?annotations[?'lockstep.dev/actions'].orValue('').split('\n')
    name: oldActions
  - expression: object.metadata.?annotations[?'lockstep.dev/actions'].orValue('').split('\n')
    name: actions
  - expression: authorizer.group('lockstep.dev').resource('rootsyncsets').namespace(request.namespace).name(request.name).check('escalate').allowed()
    name: mayEscalate
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: rootsyncsets.lockstep.dev
spec:
  policyName: rootsyncsets.lockstep.dev
  validationActions:
  - Deny
