"""s3_calls.py BUCKET CALL:KEY...: makes the calls in turn. They are signed if there are keys."""

import hashlib
import io
import os
import sys

import boto3
from boto3.s3.transfer import TransferConfig
from botocore import UNSIGNED
from botocore.config import Config

bucket, *calls = sys.argv[1:]
is_signed = "AWS_ACCESS_KEY_ID" in os.environ
client = boto3.client("s3", config=Config(signature_version="s3v4" if is_signed else UNSIGNED))
PART = 256 * 1024  # So that a small object takes several ranges, as a large one does by default.


def show(data):
    print(hashlib.sha256(data).hexdigest())


def get(key):
    show(client.get_object(Bucket=bucket, Key=key)["Body"].read())


def seek(key):
    show(client.get_object(Bucket=bucket, Key=key, Range="bytes=500-")["Body"].read())


def delete(key):
    client.delete_object(Bucket=bucket, Key=key)


def download(key):
    client.download_fileobj(
        bucket, key, received := io.BytesIO(),
        Config=TransferConfig(multipart_threshold=PART, multipart_chunksize=PART))
    show(received.getvalue())


def etag(key):
    print(client.head_object(Bucket=bucket, Key=key)["ETag"])


def ls(prefix):
    for page in client.get_paginator("list_objects_v2").paginate(
            Bucket=bucket, Prefix=prefix, PaginationConfig={"PageSize": 2}):
        print(*(entry["Key"] for entry in page["Contents"]))


def put(key):
    """Its content is its key."""
    client.put_object(Bucket=bucket, Key=key, Body=key.encode())


def presign(key):
    """Prints two links that differ."""
    for seconds in (600, 601):
        print(client.generate_presigned_url("get_object", {"Bucket": bucket, "Key": key}, seconds))


def fs(key):
    """Lists the key's folder first, so that s3fs takes the ETag from the listing."""
    import s3fs
    files = s3fs.S3FileSystem(anon=not is_signed)
    files.ls(f"{bucket}/{os.path.dirname(key)}")
    with files.open(f"{bucket}/{key}", block_size=PART) as file:
        show(b"".join(iter(lambda: file.read(PART), b"")))


for call in calls:
    name, _, key = call.partition(":")
    globals()[name](key)
