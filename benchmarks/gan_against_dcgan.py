"""Judge a run of `gan/fashion_mnist` beside a textbook DCGAN that trains for as long as the run did.

    python benchmarks/gan_against_dcgan.py RUN [FOLDER_WITH_FASHION_MNIST]

The judge is a two-conv classifier that is trained here and shares no code with either GAN. Distances are between
10,000 samples and the 10,000 test images, in its last hidden layer.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

import ladle
from ladle.data.sources.named import index_named
from ladle.evaluation.quality import frechet

COUNT = 10_000


def fashion_mnist(folder):
    index = index_named("fashion_mnist", folder)
    images = as_input(np.stack([item.values for item in index.items]))
    labels = torch.tensor([index.classes.index(label) for label in index.labels])
    return images[:-COUNT], labels[:-COUNT], images[-COUNT:], labels[-COUNT:]


def as_input(pixels):
    return torch.from_numpy(pixels).permute(0, 3, 1, 2) / 127.5 - 1


def train_judge(images, labels):
    torch.manual_seed(0)
    judge = nn.Sequential(
        *(nn.Conv2d(1, 16, 3, padding=1), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Conv2d(16, 32, 3, padding=1), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(32 * 7 * 7, 128), nn.ReLU(), nn.Linear(128, 10)),
    ).to(memory_format=torch.channels_last)
    batches = torch.cat([torch.randperm(len(images)) for _ in range(3)]).split(128)
    optimizer = torch.optim.Adam(judge.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 3e-3, total_steps=len(batches))
    for rows in batches:
        optimizer.zero_grad()
        F.cross_entropy(judge(images[rows]), labels[rows]).backward()
        optimizer.step()
        schedule.step()
    return judge.requires_grad_(False)


def dcgan_samples(images, seconds):
    """Radford et al. (2016), at 28x28: Adam at 2e-4 with beta1 0.5, batches of 128, weights from N(0, 0.02)."""
    torch.manual_seed(0)
    generator = nn.Sequential(
        *(nn.Linear(100, 128 * 7 * 7, bias=False), nn.Unflatten(1, (128, 7, 7)), nn.BatchNorm2d(128), nn.ReLU()),
        *(nn.ConvTranspose2d(128, 64, 4, 2, 1, bias=False), nn.BatchNorm2d(64), nn.ReLU()),
        *(nn.ConvTranspose2d(64, 1, 4, 2, 1), nn.Tanh()),
    )
    critic = nn.Sequential(
        *(nn.Conv2d(1, 64, 4, 2, 1), nn.LeakyReLU(0.2)),
        *(nn.Conv2d(64, 128, 4, 2, 1, bias=False), nn.BatchNorm2d(128), nn.LeakyReLU(0.2)),
        *(nn.Flatten(), nn.Linear(128 * 7 * 7, 1)),
    )
    for net in (generator, critic):
        net.to(memory_format=torch.channels_last)
        for weight in net.parameters():
            if weight.ndim > 1:
                nn.init.normal_(weight, 0, 0.02)
    for_generator, for_critic = (torch.optim.Adam(net.parameters(), 2e-4, (0.5, 0.999)) for net in (generator, critic))
    end, steps = time.monotonic() + seconds, 0
    while time.monotonic() < end:
        real, fake = images[torch.randint(len(images), [128])], generator(torch.randn(128, 100))
        for_critic.zero_grad()
        (F.softplus(-critic(real)).mean() + F.softplus(critic(fake.detach())).mean()).backward()
        for_critic.step()
        for_generator.zero_grad()
        F.softplus(-critic(fake)).mean().backward(inputs=list(generator.parameters()))
        for_generator.step()
        steps += 1
    print(f"The DCGAN took {steps:,} steps in {seconds:.0f} s.")
    with torch.no_grad():
        return torch.cat([generator.eval()(torch.randn(500, 100)) for _ in range(COUNT // 500)])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("data", type=Path, nargs="?")
    args = parser.parse_args()
    run = ladle.Run(args.run)
    images, labels, test_images, test_labels = fashion_mnist(args.data)
    judge = train_judge(images, labels)

    def features(batch):
        return torch.cat([judge[:-1](part) for part in batch.split(500)])

    def recognised(batch, wanted):
        return (judge[-1](features(batch)).argmax(dim=1) == wanted).float().mean().item()

    ours, real = as_input(run.model.sample(COUNT)), features(test_images)
    theirs = dcgan_samples(images, run.results["train_seconds"])
    distances = [frechet(features(batch), real) for batch in (ours, theirs, images[:COUNT])]
    print("Fréchet distance: Ladle {:.2f}, DCGAN {:.2f}, training images {:.2f}".format(*distances))
    print(f"Ratio: {distances[0] / distances[1]:.2f}")
    print(f"Recognised as the class asked for: {recognised(ours, torch.arange(COUNT) % 10):.1%}")
    print(f"The judge's accuracy on the test images: {recognised(test_images, test_labels):.1%}")


if __name__ == "__main__":
    main()
