variable "name" { type = string }
variable "size" { type = number }
variable "db_host" { type = string }

variable "db_password" {
  type      = string
  sensitive = true
}

module "app" {
  source      = "../../modules/app"
  name        = var.name
  size        = var.size
  db_host     = var.db_host
  db_password = var.db_password
}

output "summary" { value = module.app.summary }
