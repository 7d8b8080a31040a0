import { describe, expect, it } from 'vitest';
import { type Entry, formatLine, parseLine } from './entry.ts';
import { keyserverUrl, readKeyId } from './keyrings.ts';
import { SourceFile } from './sources.ts';

const entryOf = (line: string) => parseLine(line) as Entry;

describe('a line', () => {
  it.each([
    ['deb\thttp://a/  s  main # why', 'deb http://a/ s main #why'],
    ['deb [ arch=amd64,i386 lang+=de ] http://a ./', 'deb [arch=amd64,i386 lang+=de] http://a ./'],
    ['## deb-src http://[::1]/a s main', '# deb-src http://[::1]/a s main'],
    ['deb cdrom:[Debian 12 DVD]/ s main', 'deb cdrom:[Debian 12 DVD]/ s main'],
  ])('%s is written as %s', (line, written) => expect(formatLine(entryOf(line))).toBe(written));

  it.each(['# deb packages come from here', 'deb http://a', ''])('%j is no source', (line) => {
    expect(parseLine(line)).toBeUndefined();
  });
});

describe('a deb822 file', () => {
  const key = 'Signed-By:\n -----BEGIN PGP PUBLIC KEY BLOCK-----\n .\n abc\n -----END PGP PUBLIC KEY BLOCK-----\n';
  const text = `# ours\n\nTypes: deb deb-src\n# mirror\nuris: http://a\nSuites: s\n t\nComponents: main\n${key}X-Name: a\n`;
  const lines = (file: SourceFile) => file.entries.map(formatLine).sort();

  it('stands for every combination, and is kept as written', () => {
    const file = new SourceFile('a.sources', text);
    expect(lines(file)).toEqual([
      'deb http://a s main',
      'deb http://a t main',
      'deb-src http://a s main',
      'deb-src http://a t main',
    ]);
    expect(file.text).toBe(text);
  });

  it.each([0, 1, 2, 3])('changes entry %i alone, and each part keeps the key', (index) => {
    const file = new SourceFile('a.sources', text);
    const changed = { ...(file.entries[index] as Entry), disabled: true, comps: ['main', 'extra'] };
    const expected = file.entries.with(index, changed).map(formatLine).sort();
    file.replace(file.entries[index] as Entry, changed);
    expect(lines(new SourceFile('a.sources', file.text))).toEqual(expected);
    expect(file.text.split(key)).toHaveLength(4);
  });

  it("writes a line's options as fields", () => {
    const line = 'deb [arch=amd64,i386 lang-=de signed-by=/k.gpg] http://a ./';
    const file = new SourceFile('a.sources', '');
    file.add(entryOf(line));
    expect(file.text).toBe(
      'Types: deb\nURIs: http://a\nSuites: ./\nArchitectures: amd64 i386\nLanguages-Remove: de\nSigned-By: /k.gpg\n',
    );
    expect(lines(file)).toEqual([line]);
  });
});

it.each([
  ['keys.example.com', 'http://keys.example.com:11371'],
  ['hkp://keys.example.com:80', 'http://keys.example.com:80'],
  ['hkps://keys.example.com/', 'https://keys.example.com'],
])('the keyserver %s is at %s', (keyserver, origin) => {
  expect(keyserverUrl(keyserver, 'AB')).toBe(`${origin}/pks/lookup?op=get&options=mr&search=0xAB`);
});

it.each([
  [0x0abc1234, '0ABC1234'],
  ['0x0abc1234', '0ABC1234'],
  ['0ABC 1234 0ABC 1234', '0ABC12340ABC1234'],
])('the key id %s is %s', (written, id) => expect(readKeyId(written)).toBe(id));
