variable "name" { type = string }
variable "size" { type = number }
variable "db_host" { type = string }

variable "db_password" {
  type      = string
  sensitive = true
}

resource "terraform_data" "app" {
  input = { replicas = var.size, db_host = var.db_host, db_password = var.db_password }
}

output "summary" { value = "${var.name} has ${var.size} replicas on ${var.db_host}" }
