FROM node:24-bookworm-slim AS build
WORKDIR /build
COPY package.json package-lock.json ./
# The SQLite driver comes prebuilt, so no install script has to run.
RUN npm ci --include=dev --ignore-scripts --no-audit --no-fund
COPY tsconfig.json ./
COPY scripts scripts
COPY src src
COPY web web
RUN node scripts/prepare.mjs && npm prune --omit=dev --ignore-scripts --no-audit --no-fund

FROM node:24-bookworm-slim
WORKDIR /opt/lazaret
COPY LICENSE package.json ./
COPY --from=build /build/node_modules node_modules
COPY --from=build /build/dist dist
RUN ln -s /opt/lazaret/dist/cli/main.js /usr/local/bin/lazaret && install -d -o 1000 -g 1000 -m 700 /var/lib/lazaret

# The base image's "node" user, by number, so that an orchestrator can see that it is not root.
USER 1000:1000
WORKDIR /var/lib/lazaret
VOLUME /var/lib/lazaret
ENV NODE_ENV=production
ENV LAZARET_DB=/var/lib/lazaret/lazaret.db
# Puts the kept files of commands on the volume, in /var/lib/lazaret/kept.
ENV XDG_STATE_HOME=/var/lib
# Change it along with the config's port or pathPrefix.
ENV LAZARET_HEALTH_URL=http://127.0.0.1:8672/healthz
EXPOSE 8672
HEALTHCHECK --interval=15s --timeout=10s --start-period=30s \
  CMD ["node", "-e", "fetch(process.env.LAZARET_HEALTH_URL).then((r) => process.exit(r.ok ? 0 : 1), () => process.exit(1))"]
ENTRYPOINT ["lazaret"]
CMD ["serve", "--host", "0.0.0.0"]
