variable "name" { type = string }
variable "size" { type = number }
variable "zones" { type = list(string) }
variable "engine" { type = string }

resource "terraform_data" "database" {
  input            = { copies = var.size, zones = var.zones }
  triggers_replace = var.engine
}

output "host" { value = "${join(".", reverse(split("/", var.name)))}.internal" }

output "password" {
  value     = sha256(terraform_data.database.id)
  sensitive = true
}
