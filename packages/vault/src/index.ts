export { hasStatus, type Login, pathOf, send, VaultClient } from './client.ts';
export { fieldOf, readConfig, textOf } from './config.ts';
export { CredentialIssuer, type Issuing, type Subject } from './issuer.ts';
export { KeyValueStore } from './kv.ts';
export { localLogin, logIn, withOwnSettings } from './login.ts';
export { expandTemplate } from './templates.ts';
