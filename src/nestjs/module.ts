import {
  type ConfigurableModuleAsyncOptions,
  ConfigurableModuleBuilder,
  type DynamicModule,
  Logger,
  type OnApplicationBootstrap,
  type OnApplicationShutdown,
  type OnModuleDestroy,
} from "@nestjs/common";
import { ModulesContainer } from "@nestjs/core";
import { Client, connect } from "../consumer/client.js";
import { type CloseOptions, type ConnectOptions, checkTimer } from "../consumer/options.js";
import type { Duration } from "../duration.js";
import { refuse } from "../topology/validation.js";
import { findHandlers } from "./consume.js";
import { LazaretConsumers } from "./consumers.js";

/** The options of `connect`, where `logger` defaults to Nest's. */
export interface LazaretModuleOptions extends ConnectOptions {
  readonly url: string | readonly string[];
  /** How long running handlers get to finish at shutdown. Default: "20s". */
  readonly shutdownTimeout?: Duration;
}

const { ConfigurableModuleClass, MODULE_OPTIONS_TOKEN } = new ConfigurableModuleBuilder<LazaretModuleOptions>().build();

/** Provides `LazaretClient` and `LazaretConsumers` to every module, and runs the `@Consume` handlers. Import it once. */
// biome-ignore lint/complexity/noStaticOnlyClass: Nest identifies a module by its class.
export class LazaretModule {
  static forRoot(options: LazaretModuleOptions): DynamicModule {
    return LazaretModule.forRootAsync({ useFactory: () => options });
  }

  /** Takes `useFactory` with `inject`, or `useClass` or `useExisting` with a `create` method, and `imports`. */
  static forRootAsync(options: ConfigurableModuleAsyncOptions<LazaretModuleOptions>): DynamicModule {
    const { imports = [], providers = [] } = ConfigurableModuleClass.registerAsync(options);
    const inject = [MODULE_OPTIONS_TOKEN, Client];
    return {
      module: LazaretModule,
      global: true,
      imports: [...imports, consumerHooksModule()],
      providers: [
        ...providers,
        { provide: Client, inject: [MODULE_OPTIONS_TOKEN, ModulesContainer], useFactory: openClient },
        {
          provide: LazaretConsumers,
          inject,
          useFactory: (given: LazaretModuleOptions, client: Client) =>
            new LazaretConsumers(client, closeOptions(given)),
        },
        {
          // The last hook comes after the HTTP server has closed, so requests can publish until they end.
          provide: "LazaretClientHooks",
          inject,
          useFactory: (given: LazaretModuleOptions, client: Client): OnApplicationShutdown => ({
            onApplicationShutdown: () => client.close(closeOptions(given)),
          }),
        },
      ],
      exports: [Client, LazaretConsumers],
    };
  }
}

function closeOptions({ shutdownTimeout }: LazaretModuleOptions): CloseOptions {
  return { timeout: shutdownTimeout };
}

function openClient(options: LazaretModuleOptions, modules: ModulesContainer): Promise<Client> {
  if ([...modules.values()].filter(({ metatype }) => metatype === LazaretModule).length > 1) {
    refuse("LazaretModule is imported more than once. Import it in the root module alone: it is global.");
  }
  if (!options?.url) refuse('LazaretModule needs the option "url".');
  const { url, shutdownTimeout, logger = nestLogger(), ...rest } = options;
  if (shutdownTimeout !== undefined) checkTimer(shutdownTimeout, "LazaretModule: shutdownTimeout", 0);
  return connect(url, { ...rest, logger });
}

function nestLogger(): ConnectOptions["logger"] {
  const logger = new Logger("Lazaret");
  return { info: (text) => logger.log(text), warn: (text) => logger.warn(text), error: (text) => logger.error(text) };
}

class LazaretHooksModule {}

/**
 * Starts the consumers after every other module has started, and stops them before any is destroyed.
 *
 * Nest starts modules from the farthest from the root to the nearest, and destroys them in reverse. An imported module
 * is therefore destroyed after the root, whose database pool would be closed under running handlers. Nest has no
 * earlier hook and no option for the order, so this module sets its own distance to less than the root's.
 */
function consumerHooksModule(): DynamicModule {
  const useFactory = (
    consumers: LazaretConsumers,
    modules: ModulesContainer,
  ): OnApplicationBootstrap & OnModuleDestroy => {
    for (const each of modules.values()) if (each.metatype === LazaretHooksModule) each.distance = -1;
    return {
      onApplicationBootstrap: () => consumers.start(() => findHandlers(modules)),
      onModuleDestroy: () => consumers.stop(),
    };
  };
  const hooks = { provide: "LazaretConsumerHooks", inject: [LazaretConsumers, ModulesContainer], useFactory };
  return { module: LazaretHooksModule, providers: [hooks] };
}
