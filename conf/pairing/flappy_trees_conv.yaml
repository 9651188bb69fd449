# @package _global_
defaults:
  - flappy_pixel_conv
