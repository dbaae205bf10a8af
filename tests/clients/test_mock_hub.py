"""The real clients accept the mock with no mirror between, so the other tests blame the mirror."""

import pytest

from support.hub_client import Raised


@pytest.mark.parametrize("version", ["current", "hub-0.36"])
def test_clients_take_it_for_the_hub(upstream, hub, model, new_client, version):
    hub.page_size = 2
    hub.renamed["tiny"] = model.name
    hub.add("acme/gated", {"a.txt": b"a"}, access="gated", readers=["hf_alice"])
    client = new_client(f"{version} by itself")
    client.job.variables.update(HF_ENDPOINT="http://hub.test", HF_HUB_DISABLE_XET="1")

    assert client.snapshot("tiny") == model.files()
    assert client.call("list_repo_files", model.name) == sorted(model.files())
    assert client.file("acme/gated", "a.txt", token="hf_alice") == b"a"
    for error, name, revision in [("GatedRepo", "acme/gated", "main"),
                                  ("401", "acme/absent", "main"),
                                  ("RevisionNotFound", model.name, "absent"),
                                  ("^(Remote)?EntryNotFound", model.name, "main")]:
        with pytest.raises(Raised, match=error):
            client.file(name, "a.txt", revision=revision)

    # The reason why the mirror must check hashes.
    weights = model.files()["weights.bin"]
    hub.damaged.add(weights)
    assert client.file(model.name, "weights.bin") != weights
    upstream.strays.clear()
