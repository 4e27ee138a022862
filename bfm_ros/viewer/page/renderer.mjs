// Draws the robot, its shadow, a ghost and any obstacles with WebGL, on a transparent canvas.

import { meshOf } from "./meshes.mjs";

const VERTEX_SHADER = `#version 300 es
uniform mat4 camera, link, shape;
uniform bool shadow;
layout(location = 0) in vec3 vertex;
layout(location = 1) in vec3 normal;
out vec3 point, direction;
void main() {
  point = (link * shape * vec4(vertex, 1)).xyz;
  direction = mat3(link * shape) * normal;
  gl_Position = camera * vec4(shadow ? vec3(point.xy - vec2(0.25, 0.1) * point.z, 0) : point, 1);
}`;

const FRAGMENT_SHADER = `#version 300 es
precision highp float;
uniform vec4 colour;
uniform vec3 light;
in vec3 point, direction;
out vec4 pixel;
void main() {
  vec3 face = cross(dFdx(point), dFdy(point));
  vec3 normal = normalize(direction == vec3(0) ? face : direction);
  float brightness = 0.42 + 0.5 * max(dot(normal, light), 0.0) + 0.15 * normal.z;
  pixel = vec4(colour.rgb * brightness * colour.a, colour.a);
}`;

const SHADOW = [0, 0, 0, 0.14];
const GHOST = [0.15, 0.85, 0.45, 0.5];
const OBSTACLE_OPACITY = 0.75; // so that none hides the robot
const WORLD = [[1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1]];

export class Renderer {
  #gl;
  #program;
  #uniforms;
  #shapes = [];
  #obstacleMeshes = new Map(); // by kind and size

  constructor(gl, shapes) {
    this.#gl = gl;
    this.#program = gl.createProgram();
    this.#attachShader(gl.VERTEX_SHADER, VERTEX_SHADER);
    this.#attachShader(gl.FRAGMENT_SHADER, FRAGMENT_SHADER);
    gl.linkProgram(this.#program);
    gl.useProgram(this.#program);
    gl.enable(gl.CULL_FACE);
    gl.blendFunc(gl.ONE, gl.ONE_MINUS_SRC_ALPHA);
    const names = ["camera", "link", "shape", "shadow", "colour", "light"];
    this.#uniforms = Object.fromEntries(names.map((name) => [name, gl.getUniformLocation(this.#program, name)]));
    this.#shapes = shapes.map((shape) => ({ ...shape, ...this.#upload(meshOf(shape)) }));
  }

  /** `links` and `ghost` have a column-major 4 x 4 pose for each link, or are null. */
  draw(camera, links, ghost, obstacles) {
    const around = obstacles.map((shape) => this.#obstacle(shape));
    const gl = this.#gl;
    gl.viewport(0, 0, gl.canvas.width, gl.canvas.height);
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
    gl.uniformMatrix4fv(this.#uniforms.camera, false, camera.matrix);
    const bearing = camera.azimuth + 0.5; // the light stands beside the viewer, so no side is dark
    gl.uniform3f(this.#uniforms.light, 0.8 * Math.cos(bearing), 0.8 * Math.sin(bearing), 0.6);

    gl.disable(gl.BLEND); // so that the shadow is no darker where its parts overlap
    gl.disable(gl.DEPTH_TEST);
    this.#drawShapes(around, WORLD, SHADOW);
    if (links) this.#drawShapes(this.#shapes, links, SHADOW);
    gl.enable(gl.DEPTH_TEST);
    if (links) this.#drawShapes(this.#shapes, links);
    gl.enable(gl.BLEND);
    if (ghost) this.#drawShapes(this.#shapes, ghost, GHOST);
    this.#drawShapes(around, WORLD);
  }

  #obstacle(shape) {
    const key = `${shape.kind} ${shape.size}`;
    if (!this.#obstacleMeshes.has(key)) this.#obstacleMeshes.set(key, this.#upload(meshOf(shape)));
    const rgba = [...shape.rgba.slice(0, 3), OBSTACLE_OPACITY * shape.rgba[3]];
    return { ...shape, rgba, ...this.#obstacleMeshes.get(key) };
  }

  #drawShapes(shapes, links, colour) {
    const gl = this.#gl;
    gl.uniform1i(this.#uniforms.shadow, colour === SHADOW);
    for (const shape of shapes) {
      gl.uniformMatrix4fv(this.#uniforms.link, false, links[shape.link]);
      gl.uniformMatrix4fv(this.#uniforms.shape, false, shape.pose);
      gl.uniform4fv(this.#uniforms.colour, colour ?? shape.rgba);
      gl.bindVertexArray(shape.vertexArray);
      gl.drawElements(gl.TRIANGLES, shape.indexCount, gl.UNSIGNED_INT, 0);
    }
  }

  #attachShader(kind, source) {
    const shader = this.#gl.createShader(kind);
    this.#gl.shaderSource(shader, source);
    this.#gl.compileShader(shader);
    this.#gl.attachShader(this.#program, shader);
  }

  #upload({ vertices, normals, faces }) {
    const gl = this.#gl;
    const vertexArray = gl.createVertexArray();
    gl.bindVertexArray(vertexArray);
    [vertices, normals].forEach((values, location) => {
      gl.bindBuffer(gl.ARRAY_BUFFER, gl.createBuffer());
      gl.bufferData(gl.ARRAY_BUFFER, new Float32Array(values), gl.STATIC_DRAW);
      gl.enableVertexAttribArray(location);
      gl.vertexAttribPointer(location, 3, gl.FLOAT, false, 0, 0);
    });
    gl.bindBuffer(gl.ELEMENT_ARRAY_BUFFER, gl.createBuffer());
    gl.bufferData(gl.ELEMENT_ARRAY_BUFFER, new Uint32Array(faces), gl.STATIC_DRAW);
    return { vertexArray, indexCount: faces.length };
  }
}
