"""MinIO under Amazon's host names."""

import json
import shlex
import uuid

from .front import S3_DOMAINS, relay
from .installed import from_conda
from .s3 import KEY_ID, SECRET, Minio

# What goes before a command.
WITH_KEYS = f"AWS_ACCESS_KEY_ID={KEY_ID} AWS_SECRET_ACCESS_KEY={SECRET}"
WITH_A_WRONG_SECRET = f"AWS_ACCESS_KEY_ID={KEY_ID} AWS_SECRET_ACCESS_KEY=wrong"


def start_amazon(folder):
    """A MinIO that also finds a bucket's name in the host name."""
    launcher = folder / "minio"
    launcher.write_text(f"#!/bin/sh\nMINIO_DOMAIN={','.join(S3_DOMAINS)} "
                        f'exec {shlex.quote(str(from_conda("minio", "minio")))} "$@"\n')
    launcher.chmod(0o755)
    return Minio(launcher, folder)


class ObjectStore:
    """A new bucket, which is private until it is published."""

    def __init__(self, front, minio):
        self.name = f"models-{uuid.uuid4().hex[:8]}"
        self.url = f"https://{self.name}.s3.amazonaws.com"
        self._minio = minio
        assert minio.call("PUT", f"/{self.name}")[0] == 200
        hosts = [*S3_DOMAINS, *(f"{self.name}.{domain}" for domain in S3_DOMAINS)]
        front.mount(hosts, "", lambda request: relay(request, minio.port))

    def close(self):
        self._minio.call("DELETE", f"/{self.name}", headers={"x-minio-force-delete": "true"})

    def publish(self):
        whole = f"arn:aws:s3:::{self.name}"
        policy = {"Version": "2012-10-17", "Statement": [
            {"Effect": "Allow", "Principal": "*", "Resource": [whole, f"{whole}/*"],
             "Action": ["s3:ListBucket", "s3:GetObject"]}]}
        document = json.dumps(policy).encode()
        assert self._minio.call("PUT", f"/{self.name}?policy=", document)[0] == 204

    def put(self, key, data):
        """Returns its ETag."""
        status, headers, _ = self._minio.call("PUT", f"/{self.name}/{key}", data)
        assert status == 200
        return dict(headers)["ETag"]

    def get(self, key):
        status, _, body = self._minio.call("GET", f"/{self.name}/{key}")
        return body if status == 200 else None
