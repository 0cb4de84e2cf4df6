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

resource "random_pet" "app" {
  prefix  = var.region
  keepers = { token = var.token }
}

output "name" {
  value = random_pet.app.id
}

# A sensitive output is not among what `apply` prints, so tfbox must read the state.
output "token" {
  value     = var.token
  sensitive = true
}
