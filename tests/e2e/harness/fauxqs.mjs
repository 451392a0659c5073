// fauxqs on a free loopback port. Its own command always listens on every interface.
import { buildApp } from "fauxqs";

console.log(await buildApp({ logger: false }).listen({ host: "127.0.0.1", port: 0 }));
