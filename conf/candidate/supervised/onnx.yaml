# @package _global_
# A frozen embedding from an ONNX file. Only net=onnx picks it.
defaults:
  - solved
  - override /net: onnx

data: {fit: stretch}
