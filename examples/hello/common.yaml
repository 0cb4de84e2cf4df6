name: world
tags:
  team: platform
  stage: none
