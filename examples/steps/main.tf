variable "name" {
  type = string
}

variable "tags" {
  type = map(string)
}

variable "size" {
  type    = string
  default = "small"
}

resource "terraform_data" "server" {
  input = var.size
}

output "name" {
  value = var.name
}

output "tags" {
  value = var.tags
}

output "password" {
  value     = sha256(terraform_data.server.id)
  sensitive = true
}
