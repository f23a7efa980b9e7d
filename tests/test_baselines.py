import pytest
import torch

from modeling_wordgraph import load
from modeling_wordgraph.nn.discriminator import Discriminator
from modeling_wordgraph.nn.sampling import Sampler
from modeling_wordgraph.training.adversary import rollout_values, samples_of
from modeling_wordgraph.training.leakgan import LeakGAN, rescaled
from modeling_wordgraph.training.objective import Data
from modeling_wordgraph.training.seqgan import SeqGAN


class Fond(torch.nn.Module):
    """A discriminator for which a sentence is real if it holds one word."""

    def __init__(self, word):
        super().__init__()
        self.word = word

    def forward(self, words):
        return 40.0 * (words == self.word).any(1) - 20


@pytest.mark.parametrize("name", ["lstm", "leakgan"])
def test_one_word_at_a_time_equals_all_at_once(trained, name):
    model, words = load(trained(name))[0], torch.randint(2, 20, (3, 9))
    steps, state = [], ()
    for column in words.split(1, 1):
        hidden, state = model.advance(column, state)
        steps.append(hidden)
    torch.testing.assert_close(torch.cat(steps, 1), model.advance(words)[0], atol=1e-5, rtol=0)


def test_the_discriminator_ignores_padding_and_takes_one_hot_rows():
    discriminator, words = Discriminator(9, 4, 3), torch.tensor([[3, 4, 5, 0, 0, 0, 0]])
    torch.testing.assert_close(discriminator(words), discriminator(words[:, :3]))
    torch.testing.assert_close(discriminator(words), discriminator(torch.nn.functional.one_hot(words, 9).float()))


def test_rollouts_keep_their_prefix_and_value_what_it_holds(trained):
    model, words = load(trained("lstm"))[0], torch.tensor([[5, 6, 40, 7, 0, 0]])
    assert model.complete(words, Sampler())[0, :4].equal(words[0, :4])
    values = rollout_values(model, Fond(40), words, 50, 1.0)[0]
    assert values[:2].max() < 0.3
    assert values[2:5].min() > 0.999


def test_the_policy_gradient_follows_the_discriminator(trained):
    model = load(trained("lstm"))[0]
    objective = SeqGAN(model, None, head_start=0.0, rollouts=2, policy_rows=32)
    objective.discriminator = Fond(9)
    torch.manual_seed(0)
    before, optimizer = (
        (samples_of(model, 300, 1.0) == 9).any(1).float().mean(),
        torch.optim.Adam(model.parameters(), 0.05),
    )
    for _ in range(15):
        optimizer.zero_grad()
        objective({"input_ids": torch.full((32, 4), 9)}, 1.0)["loss"].backward()
        optimizer.step()
    assert (samples_of(model, 300, 1.0) == 9).any(1).float().mean() > before + 0.3


def test_each_of_leakgans_losses_reaches_only_its_own_network(trained):
    model = load(trained("leakgan"))[0]
    statistics = type("Statistics", (), {"entries": torch.tensor([2]), "entry_counts": torch.tensor([2])})
    figures = LeakGAN(model, Data(train=None, valid=None, statistics=statistics), interleave=0.0)(
        {"input_ids": torch.randint(2, 20, (8, 5))}, 0.0
    )
    names, parameters = zip(*model.named_parameters(), strict=True)

    def reached(loss):
        gradients = torch.autograd.grad(figures[loss], parameters, allow_unused=True, retain_graph=True)
        return {
            name.split(".")[0]
            for name, gradient in zip(names, gradients, strict=True)
            if gradient is not None and gradient.any()
        }

    assert reached("discriminator_loss") == {"discriminator"}
    assert reached("manager_loss") == {"manager", "goal"}
    assert reached("worker_loss") == {"embedding", "worker", "goal_embedding", "actions", "output"}


def test_rescaled_rewards_depend_only_on_rank():
    values = torch.tensor([[0.001], [0.003], [0.002], [0.0]])
    assert rescaled(values).equal(rescaled(values * 100))
    assert rescaled(values)[:, 0].argsort().tolist() == [3, 0, 2, 1]
