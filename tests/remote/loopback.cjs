// server-everything has no setting for its address, and a test must not listen beyond this machine.
const { Server } = require("node:net");
const listen = Server.prototype.listen;
Server.prototype.listen = function (port, listening) {
  return listen.call(this, { host: "127.0.0.1", port: Number(port) }, listening);
};
