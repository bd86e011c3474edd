"""A linear-chain conditional random field."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from ..._errors import Error
from .._distribution import Distribution
from . import arguments, cookbook, masks


class CRF(nn.Module):
    """A linear-chain CRF, in place of `torchcrf.CRF`, whose `state_dict` it loads.

    A sequence is the tokens that its mask keeps, wherever they lie.

    >>> crf = CRF(3, batch_first=True)
    >>> crf.decode(10 * torch.eye(3)[None], mask=torch.tensor([[True, False, True]]))
    [[0, 2]]
    """

    def __init__(self, num_tags: int, batch_first: bool = False) -> None:
        """Tensors are `[token, batch, ...]`, or `[batch, token, ...]` under `batch_first`."""
        if num_tags <= 0:
            raise ValueError(f"`num_tags` must be above 0, but is {num_tags}")
        super().__init__()
        self.num_tags = num_tags
        self.batch_first = batch_first
        self.start_transitions = nn.Parameter(torch.empty(num_tags))
        self.end_transitions = nn.Parameter(torch.empty(num_tags))
        self.transitions = nn.Parameter(torch.empty(num_tags, num_tags))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draws every score uniformly from -0.1 to 0.1."""
        for scores in self.start_transitions, self.end_transitions, self.transitions:
            nn.init.uniform_(scores, -0.1, 0.1)

    def extra_repr(self) -> str:
        """The options, for `repr`."""
        return f"num_tags={self.num_tags}" + (", batch_first=True" if self.batch_first else "")

    def forward(
        self, emissions: Tensor, tags: Tensor, mask: Tensor | None = None, reduction: str = "sum"
    ) -> Tensor:
        """The log likelihood of the tags. Its negative is the loss.

        Args:
            emissions: A score for each tag of each token.
            tags: The tag of each token. Where the mask is 0 it may be anything, such as -100.
            mask: Nonzero at the tokens to keep.
            reduction: "none", "sum", "mean" over the sequences, or "token_mean".
        """
        arguments.check_reduction(reduction, ("none", "sum", "mean", "token_mean"))
        self._check_shapes(emissions, tags=tags, mask=mask)
        arguments.check_integers("tags", tags, IndexError)
        lengths, kept = self._kept(mask, emissions, tags)
        sizes = masks.by_size("T", lengths)
        try:
            values = cookbook.layer("crf_likelihood")(*kept, *self._weights(), lengths=sizes).value
        except Error:
            self._check_tags(tags, mask)
            raise
        if reduction == "none":
            return values
        if reduction == "sum":
            return values.sum()
        if reduction == "mean":
            return values.mean()
        return values.sum() / (tags.numel() if lengths is None else lengths.sum())

    if TYPE_CHECKING:
        __call__ = forward

    @torch.no_grad()
    def decode(self, emissions: Tensor, mask: Tensor | None = None) -> list[list[int]]:
        """The likeliest tags of each sequence, one for each token that the mask keeps."""
        lengths, kept = self._decodable(emissions, mask)
        viterbi = cookbook.layer("crf", hard=True)
        chosen, best = viterbi.path(kept, *self._weights(), lengths={"T": lengths}).max(-1)
        counts = lengths.tolist()
        for item, found in enumerate(chosen.count_nonzero(1).tolist()):
            if found != counts[item]:
                raise ValueError(f"`emissions` and the transitions allow item {item} no tags")
        return [row[:count] for row, count in zip(best.tolist(), counts, strict=True)]

    @torch.no_grad()
    def decode_nbest(
        self, emissions: Tensor, n: int, mask: Tensor | None = None
    ) -> list[list[tuple[list[int], float]]]:
        """For each sequence its n likeliest taggings, or all if there are fewer.

        Each is tags as `decode` gives them, with their log probability. The likeliest is first.
        """
        lengths, kept = self._decodable(emissions, mask)
        chain = cookbook.layer("crf").distribution(kept, *self._weights(), lengths={"T": lengths})
        values, indicators, found = chain.topk(n, wrt="emit")
        taggings = indicators.argmax(-1).transpose(0, 1).tolist()
        scores = (values - chain.value).T.tolist()
        return [
            [(taggings[item][k][:length], scores[item][k]) for k in range(count)]
            for item, (length, count) in enumerate(
                zip(lengths.tolist(), found.tolist(), strict=True)
            )
        ]

    def marginals(self, emissions: Tensor, mask: Tensor | None = None) -> Tensor:
        """The probability of each tag at each token, shaped like `emissions`; 0 where masked."""
        self._check_shapes(emissions, mask=mask)
        lengths, (kept,) = self._kept(mask, emissions)
        sizes = masks.by_size("T", lengths)
        marginals = cookbook.layer("crf").path(kept, *self._weights(), lengths=sizes)
        if mask is not None:
            order = masks.kept_first(self._by_item(mask.bool()))
            marginals = masks.reordered(marginals, order.argsort(1), 1)
        return self._by_item(marginals)

    def distribution(self, emissions: Tensor, mask: Tensor | None = None) -> Distribution:
        """The distribution over taggings. Its `emit` has the batch first, kept tokens leading."""
        self._check_shapes(emissions, mask=mask)
        lengths, (kept,) = self._kept(mask, emissions)
        sizes = masks.by_size("T", lengths)
        return cookbook.layer("crf").distribution(kept, *self._weights(), lengths=sizes)

    def _decodable(self, emissions: Tensor, mask: Tensor | None) -> tuple[Tensor, Tensor]:
        """What `_kept` gives of the emissions, unless some score is NaN or +inf."""
        self._check_shapes(emissions, mask=mask)
        lengths, (kept,) = self._kept(mask, emissions)
        items, tokens, _ = kept.shape
        if lengths is None:
            lengths = torch.full((items,), tokens, device=kept.device)
        for name, scores in self.named_parameters(recurse=False):
            if not float(scores.amax()) < torch.inf:
                raise ValueError(f"`{name}` has NaN or +inf")
        masks.check_scores("emissions", kept, lengths)
        return lengths, kept

    def _by_item(self, tensor: Tensor) -> Tensor:
        """With the batch first, or back again."""
        return tensor if self.batch_first else tensor.transpose(0, 1)

    def _weights(self) -> tuple[Tensor, Tensor, Tensor]:
        return self.transitions, self.start_transitions, self.end_transitions

    def _kept(self, mask: Tensor | None, *tensors: Tensor) -> tuple[Tensor | None, list[Tensor]]:
        """Each sequence's length, and the tensors with the batch first and kept tokens leading."""
        by_item = [self._by_item(tensor) for tensor in tensors]
        if mask is None:
            return None, by_item
        kept = self._by_item(mask.bool())
        order = masks.kept_first(kept)
        return kept.sum(1), [masks.reordered(tensor, order, 1) for tensor in by_item]

    def _check_shapes(self, emissions: Tensor, **by_token: Tensor | None) -> None:
        axes = ("batch", "token") if self.batch_first else ("token", "batch")
        arguments.check_axes("emissions", emissions, (*axes, "tag"), ValueError)
        tokens = emissions.shape[:2]
        shape = (*tokens, self.num_tags)
        arguments.check_shape("emissions", emissions, shape, "num_tags", ValueError)
        for name, tensor in by_token.items():
            if tensor is not None:
                arguments.check_axes(name, tensor, axes, ValueError)
                arguments.check_shape(name, tensor, tokens, "emissions", ValueError)

    def _check_tags(self, tags: Tensor, mask: Tensor | None) -> None:
        wrong = (tags < 0) | (tags >= self.num_tags)
        if place := arguments.first_true(wrong if mask is None else wrong & mask.bool()):
            raise IndexError(
                f"`tags{place}` must be from 0 to {self.num_tags - 1}, or be masked, "
                f"but is {int(tags[tuple(place)])}"
            ) from None
