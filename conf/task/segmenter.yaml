# @package _global_
task:
  name: segmenter
  monitor: auto  # Picks the best checkpoint. auto is iou.
  dice: 1.0  # The weight of the Dice loss, beside the cross-entropy.
  balance: 0.25  # In the cross-entropy a class weighs its share of the pixels to the power of minus this.
net:
  decoder_width: 16  # The decoder's channels at half of the size. It has more where its maps are smaller.
data:
  target: auto
  void: null  # The values in the masks that are not labelled, such as [255]. [] makes every value a class.
  min_size: 0  # Smaller images are enlarged to the area of a square with this side.
  reduction: auto  # An image that would have to shrink more times than this is cut into tiles. auto goes by the masks' detail.
