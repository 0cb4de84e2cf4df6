terraform {
  backend "local" {}
}

variable "region" {
  type = string
}

variable "token" {
  type      = string
  sensitive = true
}

resource "terraform_data" "app" {
  input            = var.region
  triggers_replace = var.token
}

output "region" {
  value = terraform_data.app.output
}

# A sensitive output is not among what `apply` prints, so tfbox must read the state.
output "token" {
  value     = var.token
  sensitive = true
}
