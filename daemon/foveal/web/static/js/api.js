// Requests to `foveal web`. Addresses are relative, so that each one carries the token.

const collection = new URLSearchParams(location.search).get("collection") ?? "";

let awaited = 0;

/** As `request`, with a line across the page meanwhile. */
export function call(...parameters) {
  const count = (change) => document.body.classList.toggle("waiting", (awaited += change) > 0);
  count(1);
  return request(...parameters).finally(() => count(-1));
}

/** Make one of the calls of calls.py. A refusal is thrown, with the daemon's `code`. */
export async function request(name, args = {}, { upload = "", signal } = {}) {
  const body = new Blob([JSON.stringify(args), "\n", upload]);
  const address = `call/${name}?${new URLSearchParams({ collection })}`;
  const response = await fetch(address, { method: "POST", body, signal }).catch((error) => {
    throw signal?.aborted ? error : new Error("cannot reach `foveal web`; is it still running?");
  });
  if (response.ok) return response.json();
  const described = response.headers.get("Content-Type") === "application/json";
  const refusal = described ? await response.json() : { message: await response.text() };
  throw Object.assign(new Error(refusal.message), { code: refusal.code });
}

export function pictureUrl(name, args) {
  return `picture/${name}?${new URLSearchParams({ collection, args: JSON.stringify(args) })}`;
}

export const sampleUrl = (id, longest = 256, box = null) =>
  pictureUrl("image", { id, longest, box });

export const frameUrl = (name, index, longest) => pictureUrl("frame", { name, index, longest });
