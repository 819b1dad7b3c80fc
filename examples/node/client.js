// A foveal client for Node.js. docs/protocol.md describes the operations and their results.

import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { decode, encode } from "@msgpack/msgpack";
import { Dealer } from "zeromq";

const PAUSE_MS = 100;

export class FovealError extends Error {
  constructor({ code, message }) {
    super(message);
    this.code = code;
  }
}

export class Client {
  #idle = [];
  #lastId = 0;

  /** `key` is the file from `foveal keygen`, which tcp needs. `timeout` is in seconds. */
  constructor({
    endpoint,
    collection = "default",
    timeout = 60,
    key = process.env.FOVEAL_KEY,
  } = {}) {
    this.endpoint = endpoint || process.env.FOVEAL_ENDPOINT || `ipc://${homedir()}/.foveal/socket`;
    this.collection = collection;
    this.timeout = timeout;
    this.key =
      key && this.endpoint.startsWith("tcp") ? JSON.parse(readFileSync(key, "utf8")) : null;
  }

  /** An image is the bytes of a file. Resolves to the new sample's id. */
  async learn(image, label) {
    const samples = [{ image: { frame: 1 }, label }];
    return (await this.call("learn", { samples }, [image], { token: randomBytes(16) }))[0];
  }

  async recognize(image, k = 5) {
    return (await this.call("recognize", { images: [{ frame: 1 }], k }, [image]))[0];
  }

  async find(pattern, { box, ...options } = {}) {
    return (await this.call("find", { image: { frame: 1, box }, ...options }, [pattern])).hits;
  }

  /** Any operation. `{frame: 1}` among its arguments stands for the first of `frames`. */
  async call(op, args = {}, frames = [], { token, timeout = this.timeout } = {}) {
    const deadline = performance.now() + 1000 * timeout;
    const header = { v: 1, op, args, token, timeout, collection: this.collection };
    for (;;) {
      const { result, error } = await this.#exchange(
        { ...header, id: ++this.#lastId },
        frames,
        deadline,
      );
      if (!error) return result;
      const harmless = ["starting", "busy"].includes(error.code);
      if (!harmless || performance.now() + 2 * PAUSE_MS > deadline) throw new FovealError(error);
      await sleep(PAUSE_MS);
    }
  }

  /** Each call has a socket to itself, so the one reply that comes is its own. */
  async #exchange(header, frames, deadline) {
    const socket = this.#idle.pop() ?? this.#connect();
    try {
      socket.receiveTimeout = Math.max(1, Math.ceil(deadline - performance.now()));
      await socket.send([encode(header, { ignoreUndefined: true }), ...frames]);
      const [reply] = await socket.receive();
      this.#idle.push(socket);
      return decode(reply);
    } catch (error) {
      socket.close(); // so that nothing queued reaches the daemon later
      if (error.code !== "EAGAIN") throw error;
      throw new FovealError({
        code: "timeout",
        message: `no answer from ${this.endpoint} in time`,
      });
    }
  }

  #connect() {
    const { key } = this;
    const curve = key && {
      curvePublicKey: key.public,
      curveSecretKey: key.secret,
      curveServerKey: key.server,
    };
    const socket = new Dealer({ linger: 0, ...curve });
    socket.connect(this.endpoint);
    return socket;
  }

  close() {
    for (const socket of this.#idle.splice(0)) socket.close();
  }
}
