"""Data-parallel training through a dynamic program. Start it with `torchrun`."""

import argparse
from pathlib import Path

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from ltlc.torch import Layer


class Segmenter(nn.Module):
    """Marks the frames of a signal that are high, and learns that they come in runs."""

    def __init__(self) -> None:
        super().__init__()
        self.score = nn.Linear(1, 1)
        self.pair = nn.Parameter(torch.zeros(2, 2))
        self.chain = Layer.example("structured_attention")

    def forward(self, signal: Tensor, high: Tensor, lengths: Tensor) -> Tensor:
        scores = self.score(signal[..., None])[..., 0]
        marginals = self.chain.path(scores, self.pair, lengths={"T": lengths})
        return (marginals - high).square().sum(1).mean()


def train(model: nn.Module, rank: int, processes: int) -> None:
    optimiser = torch.optim.SGD(model.parameters(), lr=0.1)
    for step in range(20):
        # Every process draws the same batch, and takes its own share of it.
        lengths = torch.randint(10, 41, (24,))
        high = (torch.rand(24, 5) < 0.5).repeat_interleave(8, 1) & (
            torch.arange(40) < lengths[:, None]
        )
        batch = high + torch.randn(24, 40), high.float(), lengths
        optimiser.zero_grad()
        loss = model(*(tensor[rank::processes] for tensor in batch))
        loss.backward()
        optimiser.step()
        if rank == 0 and step % 5 == 4:
            print(f"step {step + 1}: loss {loss.item():.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gradients", type=Path, help="a file for the last step's gradients")
    args = parser.parse_args()
    dist.init_process_group("gloo")
    torch.manual_seed(0)
    model = Segmenter()
    train(DistributedDataParallel(model), dist.get_rank(), dist.get_world_size())
    if args.gradients and dist.get_rank() == 0:
        torch.save([parameter.grad for parameter in model.parameters()], args.gradients)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
