variable "name" { type = string }
variable "size" { type = number }
variable "zones" { type = list(string) }
variable "engine" { type = string }

module "database" {
  source = "../../modules/database"
  name   = var.name
  size   = var.size
  zones  = var.zones
  engine = var.engine
}

output "host" { value = module.database.host }

output "password" {
  value     = module.database.password
  sensitive = true
}
