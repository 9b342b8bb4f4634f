# From the repository's root: docker build -f deploy/Dockerfile -t headrace:0.1.0 .
# Both stages use one image, because the build saves bytecode that only the same Node can load.
FROM node:22-bookworm-slim AS base
WORKDIR /opt/headrace

FROM base AS build
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM base
COPY --from=build /opt/headrace/package.json /opt/headrace/LICENSE ./
COPY --from=build /opt/headrace/node_modules node_modules
COPY --from=build /opt/headrace/dist dist
RUN ln -s /opt/headrace/dist/src/cli/main.js /usr/local/bin/headrace \
    && install -d -o 1000 -g 1000 /var/lib/headrace
# By number, so that Kubernetes can tell that it is not root.
USER 1000:1000
WORKDIR /var/lib/headrace
EXPOSE 9092 5672 6650 15672
# Set it along with --http-port.
ENV HEALTHCHECK_PORT=15672
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
    CMD ["node", "-e", "fetch(`http://127.0.0.1:${process.env.HEALTHCHECK_PORT}/readyz`).then(({ ok }) => process.exit(ok ? 0 : 1))"]
ENTRYPOINT ["headrace"]
# Until it has a user this refuses to start, and says how to add one.
CMD ["serve", "--host=0.0.0.0", "--data-dir=/var/lib/headrace/data"]
