# A frozen embedding of images, from an ONNX file. The default is SFace, for faces.
name: onnx
# A file, or hf://OWNER/REPO/FILE.
path: hf://opencv/face_recognition_sface@3d7082438a6e4551e840c9b2bb60b71e8da4b524/face_recognition_sface_2021dec.onnx
preprocessing: auto  # sface, arcface, imagenet, or its values. auto goes by the file's metadata, or by its name.
threshold: null  # The cosine from which two items match, in place of the one that comes with the preprocessing.
mirror: false
