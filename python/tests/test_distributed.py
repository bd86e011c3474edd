"""Two processes get the gradients that one gets from both their batches. Each runs this file."""

import os
import subprocess
import sys

import torch
import torch.distributed as dist
from programs import RULES
from torch import nn
from torch.nn.parallel import DistributedDataParallel
from torch.testing import assert_close

from ltlc.torch import Layer, Rules

STEPS = 3


class Tagger(nn.Module):
    """It returns ltlc's results as they are, so the wrapper must find the tensors in them."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.score = nn.Linear(2, 3)
        self.transitions = nn.Parameter(torch.randn(3, 3))
        self.crf = Layer.example("crf")
        self.rules = Rules.from_source(RULES)

    def forward(self, features, lengths):
        scores = self.score(features)
        ends = torch.zeros(3)
        partition = self.crf(scores, self.transitions, ends, ends, lengths={"T": lengths})
        return partition, self.rules(scores.mT, lengths)


def backward(model, step, items):
    features = torch.randn(4, 6, 2, generator=torch.Generator().manual_seed(step))
    model.zero_grad()
    partition, rules = model(features[items], torch.tensor([6, 3, 5, 2])[items])
    (partition.value + rules.mean_loss).mean().backward()
    return [parameter.grad for parameter in model.parameters()]


def main(folder):
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.fsdp import fully_shard

    dist.init_process_group("gloo")
    share = slice(dist.get_rank(), None, 2)
    static = DistributedDataParallel(Tagger(), static_graph=True)
    sharded = fully_shard(Tagger(), mesh=init_device_mesh("cpu", (2,)))
    gradients = [
        [[x.clone() for x in backward(static, step, share)] for step in range(STEPS)],
        [[x.full_tensor() for x in backward(sharded, step, share)] for step in range(STEPS)],
    ]
    torch.save(gradients, f"{folder}/{dist.get_rank()}.pt")
    dist.barrier()
    # The wrappers keep Gloo's threads alive, and one that outlives the interpreter can abort.
    os._exit(0)


def test_static_graph_and_fsdp(tmp_path):
    loopback = {
        "PET_LOCAL_ADDR": "127.0.0.1",
        "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
    }
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
    subprocess.run(
        [*torchrun, __file__, tmp_path], env=os.environ | loopback, check=True, timeout=600
    )
    expected = [backward(Tagger(), step, slice(None)) for step in range(STEPS)]
    for rank in 0, 1:
        assert_close(torch.load(tmp_path / f"{rank}.pt"), [expected, expected])


if __name__ == "__main__":
    main(sys.argv[1])
