//! Files that the real `sops` has encrypted.

use std::fs;

use lockstep_render::{
    Keys, Secrets, decrypt_file,
    yaml::{self, Dialect},
};
use lockstep_testbed::{Folder, Run};
use serde_json::json;

use crate::{helm, source::Source};

const MANIFESTS: &str = r#"# The shop's login.
apiVersion: v1
kind: Secret
metadata: {name: login, labels: {tier_unencrypted: "yes"}}
stringData:
  password: hunter2-hunter2 # rotated monthly
  empty: ""
  lines: "é\n二\n"
---
apiVersion: example.com/v1
kind: Settings
metadata: {name: typed}
spec:
  values:
    # in a list
    - [true, false, 420, -1.5, 0.00000001, null, "1", "no"]
    - {deep: {er: 1}}
"#;

pub struct AgeKey {
    folder: Folder,
    recipient: String,
}

impl AgeKey {
    pub fn generate() -> Self {
        let folder = Folder::create();
        let keygen = |arguments| {
            Run::tool("age-keygen")
                .args(arguments)
                .current_dir(folder.path())
                .succeed_blocking()
        };
        keygen(["-o", "key"]);
        Self {
            recipient: keygen(["-y", "key"]).trim().to_owned(),
            folder,
        }
    }

    pub fn keys(&self) -> Keys {
        let mut keys = Keys::default();
        keys.add("key", &fs::read(self.folder.join("key")).unwrap())
            .unwrap();
        keys
    }

    pub fn encrypt(&self, name: &str, content: impl AsRef<[u8]>, flags: &[&str]) -> String {
        let sops = Run::tool("sops")
            .args(["--encrypt", "--age", &self.recipient])
            .args(flags);
        sops.arg(self.folder.write(name, content))
            .current_dir(self.folder.path())
            .succeed_blocking()
    }

    fn source(&self, content: &str) -> Source {
        let mut source = Source::default().with("login.yaml", content);
        source.spec.keys = self.keys();
        source
    }
}

#[test]
fn an_encrypted_file_gives_the_objects_of_its_plaintext() {
    let key = AgeKey::generate();
    let expected = Source::default().with("login.yaml", MANIFESTS).objects();
    for flags in [
        &[][..],
        &["--encrypted-regex", "^(data|stringData)$"],
        &["--encrypted-regex", "^stringData$", "--mac-only-encrypted"],
    ] {
        let encrypted = key.encrypt("login.yaml", MANIFESTS, flags);
        assert!(!encrypted.contains("hunter2"));
        assert_eq!(key.source(&encrypted).objects(), expected, "{flags:?}");
        assert_eq!(
            key.source(&encrypted.replace('\n', "\r\n")).objects(),
            expected
        );
    }
    let json = key.encrypt("typed.json", expected[1].to_string(), &[]);
    assert_eq!(key.source(&json).objects(), expected[1..]);
}

#[test]
fn anchors_and_merge_keys_survive_encryption() {
    let key = AgeKey::generate();
    let plain = "apiVersion: v1\nkind: Secret\nmetadata: {name: a, labels: &a {b: c}}\nstringData: {<<: *a, d: e}\n";
    let objects = key.source(&key.encrypt("a.yaml", plain, &[])).objects();
    assert_eq!(objects[0]["stringData"], json!({"b": "c", "d": "e"}));
}

#[test]
fn a_file_that_was_changed_without_sops_is_refused() {
    let key = AgeKey::generate();
    let encrypted = key.encrypt(
        "login.yaml",
        MANIFESTS,
        &["--encrypted-regex", "^stringData$"],
    );
    let (first, _) = encrypted.split_once("\n---\n").unwrap();
    for (changed, expected) in [
        (
            encrypted.replace("name: login", "name: other"),
            "the SOPS MAC does not match",
        ),
        (first.to_owned(), "the SOPS MAC does not match"),
        (
            format!("{encrypted}---\n{}", crate::source::config_map("more")),
            "the SOPS MAC does not match",
        ),
        (
            encrypted.replace("password:", "username:"),
            "stringData.username cannot be decrypted",
        ),
        (
            first.split("sops:").next().unwrap().to_owned(),
            "no `sops` section",
        ),
    ] {
        let error = key.source(&changed).error();
        assert!(
            error.starts_with("login.yaml: ") && error.contains(expected),
            "{error}"
        );
    }
}

#[test]
fn without_the_key_an_encrypted_file_is_an_error() {
    let key = AgeKey::generate();
    let encrypted = key.encrypt("login.yaml", MANIFESTS, &[]);
    let error = Source::default().with("login.yaml", &encrypted).error();
    assert!(error.contains("no key was given"), "{error}");
    assert!(
        AgeKey::generate()
            .source(&encrypted)
            .error()
            .ends_with(&key.recipient)
    );
    let error = Keys::default()
        .add("the key", b"AGE-SECRET-KEY-1BROKEN")
        .unwrap_err();
    assert!(!error.to_string().contains("BROKEN"));
}

#[test]
fn files_of_every_format_come_back_as_they_were() {
    let key = AgeKey::generate();
    let decrypt = |name, content: String| {
        decrypt_file(name, content.into(), &key.keys(), &mut Secrets::default())
    };
    for (name, plain) in [
        (
            "db.env",
            &b"USER=shop\nEMPTY=\nPEM=a\\nb=\"c\"\nPORT_unencrypted=1\n"[..],
        ),
        (
            "db.ini",
            b"top = 1\n\n[db]\nuser = the shop\nport_unencrypted = 1\n",
        ),
        ("db.json", b"{\n\t\"z\": 1,\n\t\"data\": \"a\"\n}\n"),
        ("db.yaml", b"z: 1\nlist:\n- 'no'\n"),
        ("key.der", b"\x00\xff\xfe binary"),
        ("empty.txt", b""),
    ] {
        let encrypted = key.encrypt(name, plain, &[]);
        let decrypted = decrypt(name, encrypted.clone()).unwrap();
        if name == "db.yaml" {
            let read = |text| yaml::parse(text, Dialect::Kubectl).unwrap()[0].to_json();
            assert_eq!(read(&decrypted), read(plain));
        } else {
            assert_eq!(decrypted, plain, "{name}");
        }
        let (before, after) = encrypted.split_once("lastmodified").unwrap();
        let backdated = format!("{before}lastmodified{}", after.replacen('2', "1", 1));
        assert!(decrypt(name, backdated).is_err(), "{name}");
    }
    assert_eq!(
        decrypt("notes.txt", "sops and mac".into()).unwrap(),
        "sops and mac"
    );
}

#[test]
fn encrypted_values_reach_a_chart_and_not_its_errors() {
    let key = AgeKey::generate();
    let values = key.encrypt("values.yaml", "password: hunter2-hunter2", &[]);
    let with_values = |expression, file: &str| {
        let mut source = helm::chart(expression).with(&format!("web/{file}"), &values);
        source
            .spec
            .helm
            .values_files
            .extend((file != "values.yaml").then(|| file.to_owned()));
        source.spec.keys = key.keys();
        source
    };
    for file in ["values.yaml", "secrets.yaml"] {
        assert_eq!(
            helm::value(&with_values("{{ .Values.password }}", file)),
            "hunter2-hunter2"
        );
    }
    let error = with_values(
        r#"{{ fail (print "weak: " .Values.password) }}"#,
        "secrets.yaml",
    )
    .error();
    assert!(error.ends_with("weak: ***"), "{error}");
}

#[test]
fn a_chart_cannot_render_the_ciphertext_of_a_file() {
    let key = AgeKey::generate();
    let encrypted = key.encrypt("login.yaml", "password: hunter2", &[]);
    let chart = |expression, file| {
        let mut source = helm::chart(expression).with(file, &encrypted);
        source.spec.keys = key.keys();
        source
    };
    for expression in [
        r#"{{ .Files.Get "files/login.yaml" | quote }}"#,
        r#"{{ .Files.Get "files/login.yaml" | b64enc }}"#,
        r#"{{ (.Files.Get "files/login.yaml" | fromYaml).password }}"#,
    ] {
        let error = chart(expression, "web/files/login.yaml").error();
        assert!(
            error.contains("web/templates/map.yaml")
                && error.contains("ciphertext of the chart's file files/login.yaml"),
            "{error}"
        );
    }
    assert_eq!(
        helm::value(&chart("unread", "web/files/login.yaml")),
        "unread"
    );
    assert_eq!(
        helm::value(&chart("{{ toJson .Values }}", "web/values.yaml")),
        serde_json::json!({"password": "hunter2"})
    );
}

#[test]
fn a_generator_hashes_the_plaintext_of_its_inputs() {
    let key = AgeKey::generate();
    let generator = "secretGenerator: [{name: db, envs: [db.env], files: [key.der]}]";
    let mut plain = Source::default().with("kustomization.yaml", generator);
    let mut encrypted = plain.clone();
    for (name, content) in [("db.env", &b"USER=shop\n"[..]), ("key.der", b"\xff\x00")] {
        plain = plain.with(name, content);
        encrypted = encrypted.with(name, key.encrypt(name, content, &[]));
    }
    assert!(encrypted.error().contains("no key was given"));
    encrypted.spec.keys = key.keys();
    assert_eq!(encrypted.objects(), plain.objects());
}

#[test]
fn a_kustomization_decrypts_resources_patches_and_generator_inputs() {
    let key = AgeKey::generate();
    let kustomization = "resources: [login.yaml]
patches: [{path: patch.yaml}]
secretGenerator: [{name: made, envs: [app.env], files: [token]}]";
    let patch = "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {more: text}}";
    let mut plain = Source::default().with("kustomization.yaml", kustomization);
    let mut sealed = plain.clone();
    for (name, content) in [
        ("login.yaml", MANIFESTS),
        ("patch.yaml", patch),
        ("app.env", "A=b\n"),
        ("token", "s3cret\n"),
    ] {
        plain = plain.with(name, content);
        sealed = sealed.with(name, key.encrypt(name, content, &[]));
    }
    let error = sealed.render_after(None).unwrap_err();
    assert_eq!(error.reason(), lockstep_render::Reason::DecryptionFailed);
    sealed.spec.keys = key.keys();
    assert_eq!(sealed.objects(), plain.objects());
}

/// A private key as GnuPG exports it, its fingerprint, and the home folder that has it.
fn pgp_key(passphrase: &str) -> (String, String, Folder) {
    let home = Folder::create();
    let gpg = |line: &str| {
        let gpg = Run::tool("gpg").env("GNUPGHOME", home.path());
        let gpg = gpg.args([
            "--batch",
            "--pinentry-mode=loopback",
            "--passphrase",
            passphrase,
        ]);
        gpg.args(line.split(' ')).succeed_blocking()
    };
    gpg("--quick-generate-key shop@example.com default default never");
    let listing = gpg("--list-keys --with-colons");
    let fingerprint = listing
        .lines()
        .find_map(|it| it.strip_prefix("fpr:"))
        .unwrap()
        .trim_matches(':');
    // Its agent ends when its socket is gone.
    (
        gpg("--export-secret-keys --armor"),
        fingerprint.to_owned(),
        home,
    )
}

#[test]
fn a_pgp_key_opens_what_gnupg_has_encrypted() {
    let (key, fingerprint, home) = pgp_key("");
    let sops =
        Run::tool("sops")
            .env("GNUPGHOME", home.path())
            .args(["--encrypt", "--pgp", &fingerprint]);
    let encrypted = sops
        .arg(home.write("login.yaml", MANIFESTS))
        .succeed_blocking();
    let mut source = Source::default().with("login.yaml", &encrypted);
    assert!(source.error().ends_with(&fingerprint));

    source
        .spec
        .keys
        .add_pgp("key", key.replace('\n', " \r\n  ").as_bytes())
        .unwrap();

    assert_eq!(
        source.objects(),
        Source::default().with("login.yaml", MANIFESTS).objects()
    );
    let locked = Keys::default().add_pgp("key", pgp_key("sesame").0.as_bytes());
    assert_eq!(
        locked.unwrap_err().to_string(),
        "key has a passphrase; export it without one"
    );
}

#[test]
fn key_groups_need_a_key_for_enough_of_them_in_every_format() {
    let (holders, folder) = ([(); 3].map(|()| AgeKey::generate()), Folder::create());
    let groups: Vec<_> = holders
        .iter()
        .map(|it| json!({"age": [it.recipient]}))
        .collect();
    let rules = json!({"creation_rules": [{"shamir_threshold": 2, "key_groups": groups}]});
    folder.write(".sops.yaml", rules.to_string());
    for (name, plain) in [
        ("a.yaml", "user: shop\n"),
        ("a.env", "USER=shop\n"),
        ("a.ini", "[db]\nuser = shop\n"),
    ] {
        let sops = Run::tool("sops")
            .current_dir(folder.path())
            .arg("--encrypt");
        let encrypted = sops.arg(folder.write(name, plain)).succeed_blocking();
        let decrypt = |chosen: &[usize]| {
            let mut keys = Keys::default();
            for index in chosen {
                keys.add(
                    "key",
                    &fs::read(holders[*index].folder.join("key")).unwrap(),
                )
                .unwrap();
            }
            decrypt_file(
                name,
                encrypted.clone().into(),
                &keys,
                &mut Secrets::default(),
            )
        };
        for chosen in [&[0, 1][..], &[0, 2], &[1, 2], &[0, 1, 2]] {
            assert_eq!(decrypt(chosen).unwrap(), plain, "{chosen:?}");
        }
        let error = decrypt(&[1]).unwrap_err().to_string();
        assert!(
            error.contains("it needs 2 key groups and the keys open 1"),
            "{error}"
        );
    }
}
