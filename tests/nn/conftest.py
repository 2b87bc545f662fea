import numpy as np
import pytest
import torch

from earmark.nn import chunking, models


class InMemory:
    def __init__(self, logmels):
        self.logmels = list(logmels)
        self.lengths = [len(logmel) for logmel in self.logmels]

    def read(self, index):
        return self.logmels[index]


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    """On a busy machine, threads that spin waiting for each other are several times slower."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="session")
def in_memory():
    return InMemory


@pytest.fixture(scope="session")
def noise():
    def make(frames, seed=0):
        """Noise whose level wanders, so that no two segments sound alike."""
        rng = np.random.default_rng([frames, seed])
        level = np.repeat(rng.uniform(-70, -10, frames // 16 + 1), 16)[:frames, None]
        return (level + rng.normal(0, 5, (frames, 128))).astype(np.float16)

    return make


@pytest.fixture
def model(noise):
    """Untrained, but with real batch statistics: without them it gives 0.5 for any sound."""
    model = models.build("walnet", 3, "mean", seed=0)
    chunking.update_bn(model, [[noise(128, seed) for seed in range(4)]])
    return model.eval()
