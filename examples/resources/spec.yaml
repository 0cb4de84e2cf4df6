resources:
  - id: hashicorp:random:random_password:db
    type: Terraform
    attributes:
      length: 20
    extensions:
      provider: registry.terraform.io/hashicorp/random/3.7.2
      resourceType: random_password
  - id: hashicorp:local:local_sensitive_file:password
    attributes:
      filename: out/password
      content: $kusion_path.hashicorp:random:random_password:db.result
    extensions:
      provider: hashicorp/local/2.5.3
