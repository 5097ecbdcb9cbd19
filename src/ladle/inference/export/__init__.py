"""Write a model as ONNX: one graph in a file, or a bundle that takes raw inputs and needs no torch."""
