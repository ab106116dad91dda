"""A linear-chain CRF, the baseline that refinement is compared with.

Written here because the CRF packages for torch are no longer released and give no marginals.
"""

import torch
from torch import Tensor, nn

from .ragged import Windows, join_blocks, take


def _messages(potentials: Tensor, transitions: Tensor) -> tuple[Tensor, Tensor]:
    """Run the forward recursion over (sequences, steps, labels), rescaling at each step.

    Returns the message that reaches each step from those before it, and each step's log scale.
    """
    arriving, scales = [torch.ones_like(potentials[:, 0])], []
    for potential in potentials.unbind(dim=1):
        belief = arriving[-1] * potential
        scales.append(belief.sum(dim=1, keepdim=True))
        arriving.append((belief / scales[-1]) @ transitions)
    return torch.stack(arriving[:-1], dim=1), torch.cat(scales, dim=1).log()


class CRF(nn.Module):
    def __init__(self, n_labels: int) -> None:
        super().__init__()
        self.transitions = nn.Parameter(torch.zeros(n_labels, n_labels))

    def nll(self, logits: Tensor, targets: Tensor, windows: Windows) -> Tensor:
        """Sum the negative log-likelihood over windows. A negative target allows any label."""
        potentials = logits.softmax(dim=1) + 1e-12
        labels = torch.arange(logits.shape[1], device=logits.device)
        allowed = (targets[:, None] == labels) | (targets[:, None] < 0)
        total = logits.new_zeros(())
        for block in windows.blocks:
            free = take(potentials, block.rows)
            both = torch.cat([free, free * take(allowed, block.rows)])
            every_path, true_paths = _messages(both, self.transitions.exp())[1].chunk(2)
            total = total + ((every_path - true_paths) * block.real.to(logits.device)).sum()
        return total

    def marginals(self, logits: Tensor, windows: Windows) -> Tensor:
        potentials, transitions = logits.softmax(dim=1) + 1e-12, self.transitions.exp()
        left = [_messages(take(potentials, b.rows), transitions)[0] for b in windows.blocks]
        right = [_messages(take(potentials, b.reverse), transitions.T)[0] for b in windows.blocks]
        context = join_blocks(left, windows.cells) * join_blocks(right, windows.reverse_cells)
        belief = potentials * context
        return belief / belief.sum(dim=1, keepdim=True)
