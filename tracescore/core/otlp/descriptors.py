"""Variants of OTLP's protobuf messages that read the same bytes in another way."""

from collections.abc import Callable
from typing import Any

from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor import FileDescriptor
from google.protobuf.descriptor_pb2 import DescriptorProto, FieldDescriptorProto, FileDescriptorProto


def variant(original: Any, edit: Callable[[DescriptorProto], None]) -> Any:
    """The class for the descriptor `original`, rebuilt after `edit` has seen every message that it uses."""
    pool, added = descriptor_pool.DescriptorPool(), set()

    def add(file: FileDescriptor) -> None:
        if file.name in added:
            return
        added.add(file.name)
        for dependency in file.dependencies:
            add(dependency)
        copy = FileDescriptorProto.FromString(file.serialized_pb)
        for message in [part for top in copy.message_type for part in (top, *top.nested_type)]:
            edit(message)
        pool.Add(copy)

    add(original.file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(original.full_name))


def leave_spans_as_bytes(message: DescriptorProto) -> None:
    """An edit after which spans and log records stay encoded."""
    for field in message.field:
        if field.name in ("spans", "log_records"):
            field.type = FieldDescriptorProto.TYPE_BYTES
            field.ClearField("type_name")
