variable "name" { type = string }
variable "size" { type = number }

resource "terraform_data" "network" {
  input = { name = var.name, zones = slice(["a", "b", "c"], 0, var.size) }
}

output "zones" { value = terraform_data.network.output.zones }
