# For the tofu-controller chart: helm upgrade --reuse-values --values deploy/values.yaml ...
runner:
  image:
    # Where you pushed the image of deploy/Dockerfile.
    repository: registry.example.com/tfbox-runner
    tag: "0.1.0"
