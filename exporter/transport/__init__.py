"""The HTTP and gRPC clients that destinations share."""
