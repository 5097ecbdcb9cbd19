name: null
path: null
input: null  # Which array holds the inputs, if its name is not a usual one.
label: null  # Likewise for the labels. It may also be an .npy file.
batch_size: 64  # The items of one step, over all devices and micro-batches.
size: null  # N or HxW. By default the images' own size, up to max_size.
max_size: 64  # Larger images keep their shape, at the area of a square with this side.
fit: pad  # pad, stretch or crop: for images whose shape is not the net's.
crop: null  # Keep only the centre: N or HxW source pixels, or a share of each side.
val_fraction: 0.1  # For splits that the data does not give.
test_fraction: 0.15
split_seed: 0
