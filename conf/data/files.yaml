name: null
path: null  # A folder, an archive, a table or arrays.
root: null  # Where a table's files are, if not beside it.
input: null  # The column, array or key of the inputs, if its name is not a usual one. Several go with commas between.
label: null  # Likewise for the labels. Several are tags or a regressor's targets. Or an .npy file, none, or a regular expression on the file name.
target: null  # Likewise for masks or target images, or their folder. auto goes by the usual names.
group: null  # A column, subfolder, a regular expression on the file name, or none. A group stays in one split. By default a table's recurring patients, customers or the like.
time: null  # The column by which the latest rows are tested, or none. By default a date, if the rows are a history.
weight: null  # The column of how much each row counts, in training and in the scores.
encoding: null  # Of tables, text files and the names in a zip, such as cp1252. By default it is guessed.
sheet: null  # The one sheet of a workbook to read, by name or by number. By default the first visible table, and sheets with the same header.
columns: {}  # A column's type, as in data.columns.zip=category: number, category, set, date, text, file or ignore.
decimal: null  # point or comma, for a table that does not show what 1,234 means.
dates: null  # dmy, mdy or ymd, for a table that does not show what 01/02/03 means.
tidy: true  # Fill merged cells, join a second row of the header, and take Yes and yes as one.
force_labels: false  # Take each label or folder as one class, even amounts or lists, and up to 256 colours of masks.
filter:
  classes: null  # Keep only these.
  exclude: null
  min_count: null  # Drop the classes with fewer items.
  max_count: null  # Keep this many of each class, in each given split.
  keep: null  # The _target_ of a function of (name, label).
dataset: null  # The _target_ of a torch Dataset.
select: null  # The _target_ of a function on each of its items.
extras: null  # Further keys of its items, to carry in the batch.
preprocess: null  # The _target_ of a function on a batch of inputs. It travels with the model.
encoder: null  # A run or a model whose embeddings are to be the data.
detector: null  # Find and align faces: yunet, or a file of it, which may be hf://OWNER/REPO/FILE.
cache_features: true  # Compute a frozen encoder's features once, which leaves no room for augmentation. An override of augment sets it to false.
batch_size: 64  # The items of one step, over all devices and micro-batches.
size: null  # N or HxW. By default the images' own size, up to max_size.
max_size: 64  # Larger images keep their shape, at the area of a square with this side.
fit: pad  # pad, stretch or crop: for images whose shape is not the net's.
crop: null  # Keep only the centre: N or HxW source pixels, or a share of each side.
length: null  # Seconds of a sound, or characters of a text. By default what 99% fit in, up to 5 or 512.
rate: null  # Of sounds, in Hz. By default their own, up to 16,000.
val_fraction: 0.1  # For splits that the data does not give.
test_fraction: 0.15
split_seed: 0
splits: null  # An earlier run, whose items keep their splits.
