export { Client as LazaretClient } from "./consumer/client.js";
export { Consume } from "./nestjs/consume.js";
export { LazaretConsumers } from "./nestjs/consumers.js";
export { LazaretModule, type LazaretModuleOptions } from "./nestjs/module.js";
