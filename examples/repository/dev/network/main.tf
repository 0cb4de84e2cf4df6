variable "name" { type = string }
variable "size" { type = number }

module "network" {
  source = "../../modules/network"
  name   = var.name
  size   = var.size
}

output "zones" { value = module.network.zones }
