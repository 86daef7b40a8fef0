// Calls to other services.
const { readFileSync } = require("node:fs");
const http = require("node:http");

// Every name is loopback, so that none reaches a resolver.
function lookup(host, options, done) {
  process.nextTick(() => (options.all ? done(null, [{ address: "127.0.0.1", family: 4 }]) : done(null, "127.0.0.1", 4)));
}

const agent = new http.Agent({ keepAlive: true, lookup });

// Asks any one instance, with no time limit. An answer of 400 or over is an error that has a `status`.
function call(service, method, path, headers = {}) {
  const addresses = JSON.parse(readFileSync(process.env.LAB_REGISTRY))[service];
  const address = addresses[Math.floor(Math.random() * addresses.length)];
  return new Promise((resolve, reject) => {
    const request = http.request(`http://${address}${path}`, { method, headers, agent }, (response) => {
      const status = response.statusCode;
      let body = "";
      response.on("error", reject);
      response.on("data", (chunk) => (body += chunk));
      response.on("end", () => {
        if (status < 400) resolve(JSON.parse(body));
        else reject(Object.assign(new Error(`Request failed with status code ${status}`), { status }));
      });
    });
    request.on("error", reject).end();
  });
}

module.exports = { call };
