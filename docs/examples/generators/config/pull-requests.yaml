# An environment for each pull request with the label preview.
apiVersion: lockstep.dev/v1alpha1
kind: SetGenerator
metadata:
  name: previews
spec:
  source:
    type: Git
    git: {url: https://github.com/example/shop.git}
  pullRequests: {type: GitHub, secretRef: {name: forge}, label: preview}
  template:
    metadata: {name: "shop-pr-${item.number}"}
    spec:
      build:
        path: deploy
        images: [{name: example.com/shop/web, newTag: "${item.shortCommit}"}]
      clusters: {names: [staging]}
      apply: {serviceAccountName: previews, serviceAccountNamespace: lockstep-system}
