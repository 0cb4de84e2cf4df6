variable "name" {
  type = string
}

variable "tags" {
  type = map(string)
}

variable "db_password" {
  type      = string
  sensitive = true
}

resource "terraform_data" "app" {
  input = { name = var.name, tags = var.tags }
}

output "greeting" {
  value = "Hello, ${terraform_data.app.output.name}!"
}

output "db_url" {
  value     = "postgres://app:${var.db_password}@localhost/app"
  sensitive = true
}
