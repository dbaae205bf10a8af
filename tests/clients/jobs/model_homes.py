"""`CLIENT NAME` downloads a model, and prints the SHA-256 of each of its files as JSON."""

import contextlib
import hashlib
import json
import sys
from pathlib import Path


def with_kagglesdk(handle):
    """The calls of kagglehub's model_download, through the library that it makes them with."""
    from kagglesdk import KaggleClient
    from kagglesdk.models.types import model_api_service as calls
    from kagglesdk.models.types.model_enums import ModelFramework

    def about_model(request, **fields):
        request.owner_slug, request.model_slug, framework, request.instance_slug = handle.split("/")
        request.framework = ModelFramework[f"MODEL_FRAMEWORK_{framework}"]
        for name, value in fields.items():
            setattr(request, name, value)
        return request

    with KaggleClient() as client:
        api = client.models.model_api_client
        number = api.get_model_instance(
            about_model(calls.ApiGetModelInstanceRequest())).version_number
        listing = api.list_model_instance_version_files(about_model(
            calls.ApiListModelInstanceVersionFilesRequest(), version_number=number, page_size=25))
        files = {}
        for file in listing.files:
            response = api.download_model_instance_version(about_model(
                calls.ApiDownloadModelInstanceVersionRequest(), version_number=number,
                path=file.name))
            # kagglehub needs the length, and reads the last URL's name to tell a zipped file.
            assert int(response.headers["Content-Length"]) == file.size
            assert response.url.partition("?")[0].endswith(file.name), response.url
            files[file.name] = response.content
        return files


def with_modelscope(name):
    from modelscope import snapshot_download

    folder = Path(snapshot_download(name))
    return {str(path.relative_to(folder)): path.read_bytes()
            for path in folder.rglob("[!.]*") if path.is_file()}


def with_gdown(file_id):
    import gdown

    name = gdown.download(id=file_id, quiet=True)
    return {name: Path(name).read_bytes()}


def with_pooch(doi):
    import pooch

    record = pooch.create(pooch.os_cache("tiny"), f"doi:{doi}/")
    record.load_registry_from_doi()
    return {name: Path(record.fetch(name)).read_bytes() for name in record.registry}


if __name__ == "__main__":
    with contextlib.redirect_stdout(sys.stderr):
        downloaded = globals()[f"with_{sys.argv[1]}"](sys.argv[2])
    print(json.dumps({name: hashlib.sha256(data).hexdigest() for name, data in downloaded.items()}))
