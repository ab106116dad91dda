import pytest
import torch

pytest.register_assert_rewrite("tests.support")


@pytest.fixture(autouse=True)
def _one_seeded_thread():
    torch.set_num_threads(1)
    torch.manual_seed(0)


def pytest_collection_modifyitems(items):
    """The slowest files go first, so that two workers finish together."""
    items.sort(key=lambda item: item.path.name not in ("test_workflows.py", "test_saving.py"))
