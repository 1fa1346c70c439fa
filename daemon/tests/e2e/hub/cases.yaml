# Each case is merged into a valid spec. With `error`, the API server, `validate` and `run --config`
# must all reject it with that text in their message; without, they must all take it.
RootSyncSet:
  least: {spec: {}}
  every-field:
    spec:
      source:
        git: {semver: ">=1.2 <2 || ^3", tagPrefix: shop/, submodules: true}
        interval: 1m30s
        upgradePolicy: Ignore
        secretRef: {name: git}
        verify: {secretRef: {name: keys}}
      build:
        path: overlays/${cluster.labels.env}
        vars: {tier: web}
        varsFrom: [{secretRef: {name: a}}, {configMapRef: {name: b}}]
        helm:
          releaseName: shop
          values: {any: {thing: [1, true]}}
          valuesFiles: [prod.yaml]
          valuesFrom: [{secretRef: {name: a, key: v.yaml}}]
          chart: {url: "https://example.com", name: db, version: "${vars.db}", secretRef: {name: c}}
        namespace: shop
        components: [../tls]
        patches: [{patch: "[]", target: {kind: Deployment}, options: {allowNameChange: true}}]
        images: [{name: web, newTag: "2"}]
        decryption: {secretRef: {name: age}}
      clusters:
        selector: {matchExpressions: [{key: env, operator: In, values: [prod]}]}
        names: [eu-1]
        namespace: fleet
      apply:
        namespace: shop
        createNamespace: true
        scope: Namespace
        selector: {matchLabels: {app: shop}}
        serviceAccountName: deployer
        validation: None
        adopt: Always
        recreate: true
        drift: Strict
        ignore: [{group: apps, kind: Deployment, paths: [/spec/replicas]}]
        wait: false
        health: [{kind: Widget, ready: "true"}]
        timeout: 10m
      prune: {enabled: false, budget: 20, confirm: [StatefulSet.apps], allow: [Namespace]}
      deletionPolicy: Delete
      paused: true
      dependsOn: [{name: base, namespace: fleet}]
      rollout:
        waves:
          - {name: canary, selector: {}, maxParallel: 25%, maxFailed: 1, maxUnreachable: 0, soak: 0s, approval: Manual}
        onFailure: Rollback
        windows:
          - {type: Allow, schedule: "*/15 9-17 * JAN,dec MON-FRI", duration: 1h, timeZone: Europe/Berlin}
          - {type: Deny, schedule: "@daily", duration: 1h}
      plans:
        - name: migrate
          when: OnVarChange
          vars: [tier]
          strategy: Parallel
          phases: [{name: main, steps: [{name: up, apply: jobs}, {name: down, delete: jobs}]}]
      notify: [{type: Slack, secretRef: {name: slack}, events: [Failed]}]
      planExecution: {name: migrate, uid: a, clusters: [eu-1]}
      approvals: [{for: prune, id: a}, {for: wave/canary, id: b}]
      pinnedRelease: abc123
  oci: {spec: {source: {type: OCI, git: null, oci: {url: "oci://host:5000/shop", semver: 1.x}}}}
  chart: {spec: {source: {type: Helm, git: null, helm: {url: "oci://host/charts", name: db, version: 1.2 - 1.4}}}}
  unknown-field: {spec: {apply: {timeuot: 1m}}, error: unknown field}
  no-clusters: {spec: {clusters: null}, error: clusters}
  empty-clusters: {spec: {clusters: {selector: null}}, error: give selector or names}
  unknown-type: {spec: {source: {type: Svn}}, error: source.type}
  wrong-member: {spec: {source: {type: OCI}}, error: exactly the one that type names}
  two-members: {spec: {source: {directory: {path: apps}}}, error: exactly the one that type names}
  two-git-refs: {spec: {source: {git: {branch: main, tag: v1}}}, error: at most one of branch}
  two-oci-refs:
    spec: {source: {type: OCI, git: null, oci: {url: "oci://host/shop", tag: a, semver: "1"}}}
    error: at most one of tag
  tag-in-url: {spec: {source: {type: OCI, git: null, oci: {url: "oci://host/shop:v1"}}}, error: oci.url}
  short-commit: {spec: {source: {git: {commit: abc1234}}}, error: git.commit}
  empty-branch: {spec: {source: {git: {branch: ""}}}, error: git.branch}
  lone-prefix: {spec: {source: {git: {tagPrefix: shop/}}}, error: tagPrefix needs semver}
  bad-range: {spec: {source: {git: {semver: ">>1"}}}, error: must be a version or a range}
  bad-chart-range:
    spec: {build: {helm: {chart: {url: "https://example.com", name: db, version: newest}}}}
    error: must be a version or a range
  signed-directory:
    spec: {source: {type: Directory, git: null, directory: {path: apps}, verify: {secretRef: {name: a}}}}
    error: takes neither secretRef nor verify
  keyless:
    spec:
      source:
        type: OCI
        git: null
        oci: {url: "oci://host/shop"}
        identity: {provider: GCP, serviceAccountName: deployer}
        verify: {identities: [{issuer: "https://id", subject: "ci@.*"}]}
      build: {decryption: {identity: {provider: AWS}, secretRef: {name: vault}, vaultAddress: "https://vault:8200"}}
  bucket: {spec: {source: {type: Bucket, git: null, bucket: {url: "az://account/shop/apps"}}}}
  bucket-without-container: {spec: {source: {type: Bucket, git: null, bucket: {url: "az://account"}}}, error: bucket.url}
  signed-bucket:
    spec: {source: {type: Bucket, git: null, bucket: {url: "s3://shop"}, verify: {secretRef: {name: a}}}}
    error: takes no verify or follow
  two-logins: {spec: {source: {secretRef: {name: a}, identity: {provider: Azure}}}, error: "secretRef or identity, not both"}
  two-chart-logins:
    spec: {build: {helm: {chart: {url: "oci://host", name: db, secretRef: {name: a}, identity: {provider: AWS}}}}}
    error: secretRef or identity, not both
  verified-by-nobody: {spec: {source: {verify: {}}}, error: verify needs secretRef or identities}
  keyless-git: {spec: {source: {verify: {identities: [{issuer: a, subject: b}]}}}, error: git commits are verified with keys}
  vault-without-token:
    spec: {build: {decryption: {identity: {provider: AWS}, vaultAddress: "https://vault"}}}
    error: vaultAddress needs secretRef
  paging-for-drift: {spec: {notify: [{type: PagerDuty, secretRef: {name: a}, events: [Drifted]}]}, error: and so is an alert}
  bad-duration: {spec: {source: {interval: 5 minutes}}, error: must be a duration}
  zero-duration: {spec: {apply: {timeout: 0s}}, error: must be longer than zero}
  number-as-var: {spec: {build: {vars: {replicas: 3}}}, error: vars.replicas}
  two-var-refs:
    spec: {build: {varsFrom: [{secretRef: {name: a}, configMapRef: {name: b}}]}}
    error: exactly one of secretRef and configMapRef
  empty-patch: {spec: {build: {patches: [{}]}}, error: exactly one of patch and path}
  no-values:
    spec: {clusters: {selector: {matchExpressions: [{key: env, operator: In}]}}}
    error: give values with In and NotIn
  bad-budget: {spec: {prune: {budget: 150%}}, error: prune.budget}
  negative-budget: {spec: {prune: {budget: -1}}, error: prune.budget}
  bad-kind: {spec: {prune: {confirm: [apps/v1]}}, error: "prune.confirm[0]"}
  twin-waves: {spec: {rollout: {waves: [{name: a}, {name: a}]}}, error: "waves[1]"}
  none-in-parallel: {spec: {rollout: {waves: [{name: a, maxParallel: 0}]}}, error: must be above zero}
  bad-soak: {spec: {rollout: {waves: [{name: a, soak: 1d}]}}, error: must be a duration}
  bad-schedule:
    spec: {rollout: {windows: [{type: Deny, schedule: "0 25 * * *", duration: 1h}]}}
    error: must be a cron expression
  bad-zone:
    spec: {rollout: {windows: [{type: Deny, schedule: "@daily", duration: 1h, timeZone: Mars/Olympus}]}}
    error: must be an IANA time zone
  no-phases: {spec: {plans: [{name: a, phases: []}]}, error: "plans[0].phases"}
  idle-step:
    spec: {plans: [{name: a, phases: [{name: a, steps: [{name: a}]}]}]}
    error: exactly one of apply and delete
  no-vars-to-watch:
    spec: {plans: [{name: a, when: OnVarChange, phases: [{name: a, steps: [{name: a, apply: a}]}]}]}
    error: "give vars with when: OnVarChange"
  commit-status: {spec: {notify: [{type: GitHub, secretRef: {name: a}, events: [Ready, Failed]}]}}
  drift-on-a-commit:
    spec: {notify: [{type: GitLab, secretRef: {name: a}, events: [Drifted]}]}
    error: only Ready or Failed
  status-without-commit:
    spec:
      source: {type: OCI, git: null, oci: {url: "oci://host/shop"}}
      notify: [{type: GitHub, secretRef: {name: a}}]
    error: needs a Git source
  bad-approval: {spec: {approvals: [{for: everything, id: a}]}, error: "approvals[0].for"}
TargetCluster:
  least: {spec: {}}
  every-field:
    spec:
      kubeconfig: {secretRef: {key: config}, context: eu}
      inventoryNamespace: inventories
      namespaces: [shop]
      grants: [{from: shop, serviceAccount: {namespace: shop, name: deployer}}]
      vars: {region: eu}
      paused: true
  own: {spec: {kubeconfig: null, inCluster: {}}}
  no-way: {spec: {kubeconfig: null}, error: exactly one of kubeconfig}
  two-ways: {spec: {inCluster: {}}, error: exactly one of kubeconfig}
  cloud: {spec: {kubeconfig: null, cloud: {name: projects/a/locations/b/clusters/c, identity: {provider: GCP}}}}
  other-cloud:
    spec: {kubeconfig: null, cloud: {name: projects/a/locations/b/clusters/c, identity: {provider: AWS}}}
    error: must be the cloud that cloud.name is of
  short-name: {spec: {kubeconfig: null, cloud: {name: prod, identity: {provider: AWS}}}, error: cloud.name}
  server-without-tls: {spec: {kubeconfig: null, server: {address: "http://edge", serviceAccountName: a}}, error: server.address}
  two-kubeconfigs: {spec: {kubeconfig: {path: config}}, error: exactly one of secretRef and path}
  bad-namespace: {spec: {inventoryNamespace: Inventories}, error: inventoryNamespace}
  grant-without-account: {spec: {grants: [{from: shop}]}, error: serviceAccount}
  grant-to-nobody: {spec: {grants: [{from: shop, serviceAccount: {namespace: shop, name: ""}}]}, error: serviceAccount.name}
  twin-grants:
    spec:
      grants:
        - {from: shop, serviceAccount: {namespace: shop, name: a}}
        - {from: shop, serviceAccount: {namespace: shop, name: b}}
    error: "grants[1]"
