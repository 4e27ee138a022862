// The page's logic that needs no browser. test_scripts.py runs this file with Node.js.

import assert from "node:assert/strict";
import { test } from "node:test";

const load = (name) => import(`${process.env.PAGE_URL}/${name}.mjs`);
const { Camera, dot, subtract } = await load("camera");
const { Drive, REPEAT_PERIOD } = await load("drive");
const { fromFootprint, grid, placeAt, toFootprint } = await load("floor");
const { Gesture } = await load("gesture");
const { FRAME_PERIOD, GIVE_UP, Link, RETRY_PERIOD, SILENCE } = await load("link");
const { meshOf } = await load("meshes");
const { readNumber } = await load("numbers");

function assertClose(actual, expected, tolerance = 1e-6) {
  assert.ok(Math.hypot(...subtract(actual, expected)) < tolerance, `${actual} is not ${expected}`);
}

function seededRandom() {
  let state = 1;
  return (low, high) => low + ((high - low) * (state = (state * 48271) % 2147483647)) / 2147483647;
}

/** Mocks the timers for one test, and returns a function that lets some ms pass, one by one as timers start others. */
function fakeClock({ mock }) {
  mock.timers.enable({ apis: ["setTimeout", "setInterval"] });
  return (duration) => {
    for (let passed = 0; passed < duration; passed++) mock.timers.tick(1);
  };
}

test("a click picks the point that is drawn there, by WebGL and by the floor alike", () => {
  const random = seededRandom();
  for (let trial = 0; trial < 200; trial++) {
    const camera = Object.assign(new Camera(), { width: random(300, 2000), height: random(200, 1200) });
    camera.target = [random(-20, 20), random(-20, 20), 0.65];
    camera.orbit(random(-999, 999), random(-999, 999));
    camera.zoom(random(0.2, 2));
    const point = [camera.target[0] + random(-0.7, 0.7), camera.target[1] + random(-0.7, 0.7), 0];
    const pixel = camera.project(point);
    assertClose(camera.pick(pixel, [0, 0, 0], [0, 0, 1]), point);

    const matrix = camera.matrix;
    const [x, y, z, w] = [0, 1, 2, 3].map((row) => dot([0, 4, 8].map((at) => matrix[at + row]), point) + matrix[12 + row]);
    assertClose([((1 + x / w) * camera.width) / 2, ((1 - y / w) * camera.height) / 2], pixel);
    assert.ok(Math.abs(z / w) < 1);
  }
});

test("seen from the front, the robot's left is on the right and up is up", () => {
  const camera = Object.assign(new Camera(), { width: 800, height: 600, azimuth: 0 });
  const [right, down] = camera.project([0, 0.5, 1.2]);
  assert.ok(right > 400 && down < 300);
});

test("the sky and the far floor are no places, and a near place faces the way there", () => {
  const camera = Object.assign(new Camera(), { width: 800, height: 600, elevation: 0.1 });
  assert.equal(camera.pick([400, 0], [0, 0, 0], [0, 0, 1]), null);
  assert.equal(placeAt([40, 0, 0], [1, 1, 0.8]), null);
  assertClose(placeAt([1, 3, 0], [1, 1, 0.8]), [1, 3, Math.PI / 2]);
});

test("the grid stays fixed in the world, and lines behind the camera are cut off", () => {
  const camera = Object.assign(new Camera(), { width: 800, height: 600 });
  const segments = grid(3.21, -7.89);
  assert.ok(segments.every(([[x, y], [endX]]) => Number.isInteger(2 * (x === endX ? x : y))));
  const pixels = grid(0, 0).flatMap((segment) => camera.projectSegment(...segment) ?? []);
  assert.ok(pixels.length > 40 && pixels.flat().every(Number.isFinite));
  assert.equal(camera.projectSegment([9, 9, 0], [9, 10, 0]), null);
});

test("the camera keeps a running robot in the picture, however rare the views", () => {
  for (const period of [0.04, 0.14, 0.5]) {
    const camera = new Camera();
    let x = 0;
    for (let time = 0; time < 5; time += period) camera.follow([(x += 2 * period), 0, 0.8], period);
    assert.ok(x - camera.target[0] < 0.3, `${x - camera.target[0]} m behind, with a view every ${period} s`);
  }
});

test("a point of the robot's footprint moves and turns with it", () => {
  assertClose(fromFootprint([2, 1, Math.PI / 2], [0.3, 0.2, 1]), [1.8, 1.3, 1]);
  assertClose(toFootprint([2, 1, Math.PI / 2], [1.8, 1.3, 1]), [0.3, 0.2, 1]);
});

test("one pointer clicks or looks around, and two zoom and never click", () => {
  const camera = new Camera();
  const { azimuth, distance } = camera;
  const gesture = new Gesture(camera);
  gesture.down(1, [100, 100]);
  gesture.move(1, [102, 101]);
  assert.deepEqual([gesture.up(1), gesture.up(1)], [true, false]);

  for (const apart of [100, 200]) {
    gesture.down(1, [100, 100]);
    gesture.down(2, [200, 100]);
    gesture.move(2, [100 + apart, 100]);
    assert.deepEqual([gesture.up(2), gesture.up(1)], [false, false]);
  }
  assert.deepEqual([camera.azimuth, camera.distance], [azimuth, distance / 2]);

  gesture.down(3, [100, 100]);
  gesture.move(3, [150, 100]);
  assert.ok(camera.azimuth < azimuth && !gesture.up(3));
});

test("a number means what was typed, or nothing", () => {
  const numbers = { "0,1": 0.1, " -,5 ": -0.5, "0,125": 0.125, "\u22122.": -2, "+1e-1": 0.1, 120: 120 };
  for (const [text, number] of Object.entries(numbers)) assert.equal(readNumber(text), number, text);
  for (const text of ["", "-", ".", "1,500", "1,2,3", "0.5 m", "0x10", "1e999", "1 2"]) assert.equal(readNumber(text), null, text);
});

test("each shape is closed, faces outward, and has about its true volume", () => {
  const [a, b, c] = [0.2, 0.3, 0.5];
  const ball = (4 / 3) * Math.PI;
  const cylinder = Math.PI * a * a * 2 * b;
  const volumes = { sphere: ball * a ** 3, ellipsoid: ball * a * b * c, cylinder, capsule: cylinder + ball * a ** 3, box: 8 * a * b * c };
  for (const [kind, expected] of Object.entries(volumes)) {
    const { vertices, faces } = meshOf({ kind, size: [a, b, c] });
    let volume = 0;
    for (let face = 0; face < faces.length; face += 3) {
      const [p, q, r] = faces.slice(face, face + 3).map((index) => vertices.slice(3 * index, 3 * index + 3));
      volume += dot(p, [q[1] * r[2] - q[2] * r[1], q[2] * r[0] - q[0] * r[2], q[0] * r[1] - q[1] * r[0]]) / 6;
    }
    assert.ok(Math.abs(volume / expected - 1) < 0.04, `${kind}: ${volume} against ${expected}`);
  }
});

test("a mesh is read from its little-endian bytes", () => {
  const encode = (array) => Buffer.from(array.buffer).toString("base64");
  const mesh = meshOf({ kind: "mesh", size: [], vertices: encode(Float32Array.of(1, 2, -0.5)), faces: encode(Uint32Array.of(0, 70000, 2)) });
  assert.deepEqual([[...mesh.vertices], [...mesh.faces], [...mesh.normals]], [[1, 2, -0.5], [0, 70000, 2], [0, 0, 0]]);
});

test("a drive repeats while something is held, and ends once when all is let go", (context) => {
  const pass = fakeClock(context);
  const sent = [];
  const drive = new Drive((velocity) => sent.push(velocity));
  drive.press("KeyX");
  drive.release("KeyW");
  drive.releaseAll();
  assert.deepEqual(sent, []);

  drive.press("KeyW");
  pass(2 * REPEAT_PERIOD);
  drive.press("KeyQ");
  drive.release("KeyW");
  drive.release("KeyQ");
  pass(10 * REPEAT_PERIOD);
  assert.deepEqual(sent, [[0.5, 0, 0], [0.5, 0, 0], [0.5, 0, 0], [0.5, 0, 0.625], [0, 0, 0.625], null]);
});

function openLink(context) {
  const pass = fakeClock(context);
  const sockets = [];
  const events = [];
  const link = new Link({
    connect: () => {
      const socket = { OPEN: 1, CLOSING: 2, readyState: 1, sent: [] };
      socket.send = (text) => socket.sent.push(JSON.parse(text));
      socket.close = () => (socket.closed = true);
      sockets.push(socket);
      return socket;
    },
    question: () => ({ pose: null }),
    onCatalog: () => {},
    onView: (view) => events.push({ ...view }),
    onLost: (canStillSend) => events.push(canStillSend ? "silent" : "closed"),
  });
  const receive = (message) => sockets.at(-1).onmessage({ data: JSON.stringify(message) });
  receive({ catalog: {} });
  pass(FRAME_PERIOD);
  receive({ changes: { time: 7, mode: "active" } });
  events.length = 0;
  return { link, pass, sockets, events, receive };
}

test("a view is the sum of its changes, and a command names the view that was seen", (context) => {
  const { link, sockets, events, receive } = openLink(context);
  receive({ changes: { time: 8 } });
  assert.deepEqual(events, [{ time: 8, mode: "active" }]);
  assert.ok(link.send({ type: "stop" }));
  assert.deepEqual(sockets[0].sent.at(-1), { type: "stop", seen: 8 });
});

test("a frozen server is reported after a second, is asked only once, and can come back", (context) => {
  const { pass, sockets, events, receive } = openLink(context);
  pass(FRAME_PERIOD + SILENCE - 1);
  assert.deepEqual(events, []);
  pass(1);
  assert.deepEqual(events, ["silent"]);
  assert.equal(sockets[0].sent.length, 2);
  receive({ changes: { time: 9 } });
  assert.deepEqual(events.at(-1), { time: 9, mode: "active" });
});

test("a closed socket is reported at once and replaced, and nothing is kept to send later", (context) => {
  const { link, pass, sockets, events, receive } = openLink(context);
  sockets[0].onclose();
  assert.deepEqual(events, ["closed"]);
  assert.ok(!link.send({ type: "prompt" }));
  pass(RETRY_PERIOD);
  receive({ changes: { time: 1 } });
  assert.deepEqual([sockets.length, sockets[1].sent, events.at(-1)], [2, [], { time: 1 }]);
});

test("a stop is not called sent once the socket has begun to close, however late it says so", (context) => {
  const { link, pass, sockets, events } = openLink(context);
  sockets[0].readyState = sockets[0].CLOSING;
  sockets[0].sent.length = 0;
  assert.ok(!link.send({ type: "stop", emergency: true }));
  pass(FRAME_PERIOD);
  assert.deepEqual([sockets[0].sent, events], [[], ["closed"]]);
  pass(RETRY_PERIOD);
  assert.equal(sockets.length, 2);
});

test("a socket that a tunnel never closes is replaced too", (context) => {
  const { pass, sockets } = openLink(context);
  pass(FRAME_PERIOD + GIVE_UP + RETRY_PERIOD);
  assert.deepEqual(sockets.map((socket) => socket.closed), [true, undefined]);
});
