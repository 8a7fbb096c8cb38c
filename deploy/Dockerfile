# From the top of the checkout: docker build --file deploy/Dockerfile --tag tracescore .
ARG BASE=python:3.11-slim-bookworm

FROM ${BASE} AS build
WORKDIR /src
COPY . .
RUN python -m venv --without-pip /opt/tracescore
RUN python -m pip --python /opt/tracescore/bin/python install --no-cache-dir --constraint constraints.txt ".[cluster]"
RUN mkdir -p /var/lib/tracescore

FROM ${BASE}
COPY --from=build /opt/tracescore /opt/tracescore
# A new named volume takes its owner from this folder.
COPY --from=build --chown=10001:10001 /var/lib/tracescore /var/lib/tracescore
ENV PATH=/opt/tracescore/bin:$PATH \
    TRACESCORE_DATA_DIR=/var/lib/tracescore \
    TRACESCORE_GRPC=0.0.0.0:14317 \
    TRACESCORE_HTTP=0.0.0.0:14318 \
    TRACESCORE_ADMIN=0.0.0.0:9464
# A number, since Kubernetes cannot check `runAsNonRoot` against a name.
USER 10001:10001
EXPOSE 14317 14318 9464
ENTRYPOINT ["tracescore"]
CMD ["serve"]
