// Medplum's validator over a list of resources: {definitions, resources} in, the faults of each out.
//
// By itself it follows no extension to its definition, enters no slice, looks up no code and lets any type of
// value through. So this hands it each extension and each part with the elements that define it, looks up the
// bound codes that it collects, and compares the types.
import { readFileSync } from 'node:fs';
import { indexStructureDefinitionBundle, validateTypedValue } from '@medplum/core';
import { readJson } from '@medplum/definitions';

indexStructureDefinitionBundle(readJson('fhir/r4/profiles-types.json'));
indexStructureDefinitionBundle(readJson('fhir/r4/profiles-resources.json'));

const { definitions, resources } = JSON.parse(readFileSync(0, 'utf8'));
const terminology = readJson('fhir/r4/valuesets.json').entry.map((entry) => entry.resource);
const known = new Map([...terminology, ...definitions].map((each) => [each.url, each]));

function* validate(type, value, profile) {
  const collect = { tokens: {} };
  let issues;
  try {
    issues = validateTypedValue({ type, value }, { profile, collect });
  } catch (error) {
    if (!error.outcome) throw error;
    issues = error.outcome.issue;
  }
  for (const issue of issues) yield `${issue.expression}: ${issue.details.text}`;
  for (const [url, tokens] of Object.entries(collect.tokens)) {
    const allowed = expand(url.split('|')[0]);
    for (const { value: token, path } of allowed ? tokens : []) {
      const codings = typeof token === 'string' ? [{ code: token }] : (token.coding ?? [token]);
      const fits = ({ system, code }) => allowed.some((each) => each.code === code && each.system === (system ?? each.system));
      if (!codings.some(fits)) yield `${path}: not in ${url}`;
    }
  }
}

/** None for a value set that is not a list, such as that of media types. */
function expand(url) {
  const flat = (concepts) => concepts.flatMap((each) => [each, ...flat(each.concept ?? [])]);
  const lists = known.get(url)?.compose.include.map(({ system, concept }) => {
    const concepts = concept ?? known.get(system)?.concept;
    return concepts && flat(concepts).map(({ code }) => ({ system, code }));
  });
  return lists?.every(Boolean) ? lists.flat() : undefined;
}

/** The definition of one part of a complex extension, cut from its snapshot. */
function slice(profile, name) {
  const prefix = `Extension.extension:${name}`;
  const element = profile.snapshot.element
    .filter(({ id }) => id === prefix || id.startsWith(`${prefix}.`))
    .map(({ sliceName, ...each }) => ({ ...each, id: each.id.replace(prefix, 'Extension'), path: each.id.replace(prefix, 'Extension') }));
  return element.length ? { ...profile, snapshot: { element } } : undefined;
}

function* extension(value, profile) {
  if (!profile) return yield `the extension ${value.url} is not defined`;
  yield* validate('Extension', value, profile);
  const { max, type } = profile.snapshot.element.find(({ id }) => id === 'Extension.value[x]');
  const allowed = max === '0' ? [] : type.map(({ code }) => `value${code[0].toUpperCase()}${code.slice(1)}`);
  for (const key of Object.keys(value).filter((each) => each.startsWith('value') && !allowed.includes(each))) {
    yield `Extension.${key}: not the type of ${value.url}`;
  }
  for (const part of value.extension ?? []) yield* extension(part, slice(profile, part.url));
}

function* faults(resource) {
  yield* validate(resource.resourceType, resource);
  for (const url of resource.meta?.profile ?? []) {
    if (known.has(url)) yield* validate(resource.resourceType, resource, known.get(url));
    else yield `the profile ${url} is not defined`;
  }
  // HL7's own extensions are not among the definitions that are loaded.
  const ours = (resource.extension ?? []).filter(({ url }) => !url.startsWith('http://hl7.org/fhir/StructureDefinition/'));
  for (const each of ours) yield* extension(each, known.get(each.url));
}

process.stdout.write(JSON.stringify(resources.map((resource) => [...new Set(faults(resource))])));
