//! Saved container images: their forms, their layers and their settings.

use crate::sandbox::{Sandbox, strings};

const MISSING: [&str; 1] = ["error missing-library codec"];
/// A root whose package needs a library that is only in `absent`.
const BROKEN: &str = "python_root; broken codec libcodec.so.1";

fn with(script: &str) -> Sandbox {
    Sandbox::with(&format!("{BROKEN}\n{script}"))
}

#[test]
fn every_saved_form_gives_the_findings_of_the_unpacked_folder() {
    let sandbox = with(
        r#"image app
        save app oci-archive:oci
        save app docker-archive:docker:app:1
        save app oci:zstd:app --dest-compress-format zstd
        gzip -c docker >gzipped; zstd -q docker -o squeezed
        (head -c 5000 docker | gzip; tail -c +5001 docker | gzip; head -c 700 /dev/zero) >members
        mkdir extracted; tar -C extracted -xf docker
        # From Docker 25, a layout and the older list side by side.
        cp -r layout both; cp extracted/*.json extracted/*.tar both; tar -C both -cf newer .
        tar -C root -cf exported ."#,
    );
    let essence = |arguments: &str| {
        let finding = sandbox.check(arguments).exits(1).finds(&MISSING).findings().remove(0);
        ["message", "objects", "fingerprint", "environment"].map(|field| finding[field].clone())
    };
    let expected = essence("--root root");
    assert_eq!(strings(&expected[1]), ["/opt/venv/lib/python3.11/site-packages/codec/_core.abi3.so", "libcodec.so.1"]);
    let forms = ["layout", "oci", "docker", "zstd", "gzipped", "squeezed", "members", "extracted", "newer", "exported"];
    for form in forms.into_iter().chain(["root", "--root docker", "- <oci", "- < <(gzip <docker)", "--root - <docker"])
    {
        assert_eq!(essence(form), expected, "{form}");
    }
    sandbox.check("--root oci /opt/venv").finds(&MISSING);
    sandbox.check("trace --root oci /opt/venv/bin/python").exits(0).prints("/lib/x86_64-linux-gnu/libc.so.6");
    sandbox.ok("abilint why libc.so.6 docker").prints("/lib/x86_64-linux-gnu/libc.so.6");
    assert_eq!(sandbox.ok("ls -A ../tmp").stdout, "");
}

#[test]
fn layers_apply_as_umoci_unpacks_them() {
    let sandbox = with(
        "install -D absent/libcodec.so.1 root/opt/vendor/lib/libcodec.so.1; ln -s vendor/lib root/opt/link
        cp absent/libcodec.so.1 root/opt/spare; image base LD_LIBRARY_PATH=/opt/link",
    );
    let library = "install -D absent/libcodec.so.1 new/opt/vendor/lib/libcodec.so.1";
    let layers = [
        ("mkdir -p new/opt/vendor/lib", 0),
        ("write new/opt/vendor/lib/.wh.libcodec.so.1", 1),
        ("write new/opt/.wh.vendor", 1),
        ("write new/opt/.wh.link", 1),
        ("write new/opt/vendor/.wh..wh..opq; mkdir new/opt/vendor/lib", 1),
        // A whiteout hides nothing of its own layer, wherever it stands in the archive.
        (
            &format!(
                "{library}; write new/opt/vendor/.wh..wh..opq; tar -C new -cf made opt/vendor/{{lib,.wh..wh..opq}}"
            ),
            0,
        ),
        (&format!("{library}; write new/opt/.wh.vendor"), 0),
        ("write new/opt/vendor 'a file in place of the folder'", 1),
        ("mkdir -p new/opt/link", 1),
        ("write new/opt/link/.wh..wh..opq; ln -s ../vendor/lib/libcodec.so.1 new/opt/link", 0),
        ("write new/opt/vendor/lib/libcodec.so.1 text", 1),
        ("write new/opt/link/libcodec.so.1 text; tar -C new -cf made opt/link/libcodec.so.1", 1),
        // A hard link to a file of an earlier layer, in place of a copy.
        (
            "write new/opt/spare; mkdir -p new/opt/link; ln new/opt/spare new/opt/link/libcodec.so.1
            tar -C new -cf made opt/spare opt/link; tar --delete -f made opt/spare",
            0,
        ),
    ];
    for (change, status) in layers {
        sandbox.ok(&format!(
            "rm -rf new made bundle; {change}; umoci tag --image layout:base next
            layer next change $([[ -f made ]] && echo made || echo new)
            umoci unpack --rootless --image layout:next bundle"
        ));
        let messages = |arguments| {
            let findings = sandbox.check(arguments).exits(status).findings();
            findings.iter().map(|finding| finding["message"].clone()).collect::<Vec<_>>()
        };
        assert_eq!(messages("layout:next"), messages("--root bundle/rootfs --library-path /opt/link"), "{change}");
    }
}

#[test]
fn the_images_variables_count_unless_a_flag_overrides_them() {
    let sandbox = with(
        "install -D absent/libcodec.so.1 root/app/lib/libcodec.so.1
        image bare; image path LD_LIBRARY_PATH=/app/lib; image preload LD_PRELOAD=/app/lib/libcodec.so.1
        image relative LD_LIBRARY_PATH=lib; umoci config --image layout:relative --config.workingdir /app",
    );
    sandbox.run("LD_LIBRARY_PATH=/app/lib:$PWD/absent abilint layout:bare").exits(1);
    for tag in ["path", "preload", "relative"] {
        sandbox.check(&format!("layout:{tag}")).exits(0).finds(&[]);
    }
    sandbox.check("layout:path --library-path /elsewhere").finds(&MISSING);
    sandbox.check("layout:bare --library-path /app/lib").finds(&[]);
}

#[test]
fn the_images_settings_choose_the_environment_and_its_path() {
    let sandbox = Sandbox::with(
        "python_root; root_venv /app/.venv; broken codec libcodec.so.1
        SITE=root/extra broken addon libaddon.so
        SITE=root/home/app/.local/lib/python3.11/site-packages broken local liblocal.so
        write root/etc/passwd root:x:0:0::/root:/bin/sh app:x:1000:1000::/home/app:/bin/sh
        image plain; image active VIRTUAL_ENV=/app/.venv; image extra PYTHONPATH=/extra
        image user PATH=/usr/local/bin; umoci config --image layout:user --config.user 1000:1000",
    );
    sandbox.refuses("layout:plain --import codec", "has no module `codec`");
    sandbox.check("layout:plain --import codec --python /app/.venv").finds(&MISSING);
    sandbox.check("layout:active --import codec").finds(&MISSING);
    sandbox.check("layout:extra --import addon").finds(&["error missing-library addon"]);
    sandbox.check("layout:user --import local").finds(&["error missing-library local"]);
}

#[test]
fn one_of_several_images_is_chosen_by_name() {
    let sandbox = with(
        "image broken; cp absent/* root/usr/lib; image sound; mkdir both
        for tag in broken sound; do save $tag docker-archive:$tag.tar:app:$tag; tar -C both -xf $tag.tar; mv both/manifest.json $tag.json; done
        cp broken.json both/manifest.json; edit both/manifest.json 'it += json.load(open(\"sound.json\"))'
        tar -C both -cf both.tar .",
    );
    sandbox.refuses("layout", "it holds the images broken and sound; choose one as PATH:NAME");
    sandbox.refuses("both.tar", "docker.io/library/app:broken and docker.io/library/app:sound");
    sandbox.refuses("both.tar:app:other", "it holds no image named app:other");
    sandbox.check("both.tar:app:sound").exits(0);
    sandbox.check("both.tar:$(grep -oE '[0-9a-f]{12}' broken.json | head -n 1)").finds(&MISSING);
    let report = sandbox.check("layout:sound both.tar:app:broken").exits(1).finds(&MISSING).json();
    assert_eq!(report["findings"][0]["target"], "both.tar:app:broken");
    sandbox.ok("umoci rm --image layout:broken; umoci tag --image layout:sound alias; abilint layout");
}

/// Puts the layout's images under one index, as a multi-platform build does.
const AS_INDEX: &str = r#"edit layout/index.json '
import hashlib
for one in it["manifests"]:
    tag = one.pop("annotations")["org.opencontainers.image.ref.name"]
    one["platform"] = {"os": "unknown" if tag == "unknown" else "linux", "architecture": tag}
it["manifests"].append(dict(one, digest="sha256:" + "0" * 64, platform={"os": "linux", "architecture": "s390x"}))
inner = json.dumps(it).encode()
digest = hashlib.sha256(inner).hexdigest()
open("layout/blobs/sha256/" + digest, "wb").write(inner)
it["manifests"] = [{"mediaType": "application/vnd.oci.image.index.v1+json", "digest": "sha256:" + digest, "size": len(inner)}]'"#;

#[test]
fn one_of_several_platforms_is_chosen_and_those_without_files_do_not_count() {
    let sandbox = with(&format!(
        "image arm64; umoci config --image layout:arm64 --architecture arm64
        own=$(ls -S layout/blobs/sha256/* | head -n 1); ln -s $own arm64-layer
        cp absent/* root/usr/lib; image amd64
        umoci new --image layout:unknown; umoci config --image layout:unknown --os unknown --architecture unknown
        {AS_INDEX}"
    ));
    sandbox.refuses("layout", "it holds images for linux/arm64 and linux/amd64; choose one with --platform");
    sandbox.refuses("layout --platform linux/s390x", "it holds no image for linux/s390x");
    sandbox.check("layout --platform linux/amd64").exits(0);
    for platform in ["linux/arm64", "linux/arm64/v8", "aarch64"] {
        sandbox.check(&format!("layout --platform {platform}")).finds(&MISSING);
    }
    sandbox.ok("rm $(readlink arm64-layer); abilint layout");
}

#[test]
fn the_configuration_that_docker_writes_is_read() {
    let sandbox = with(
        r#"image app; save app docker-archive:app.tar; mkdir saved; tar -C saved -xf app.tar
        edit saved/????????????????*.json 'it["config"].update(dict.fromkeys(
            ["Cmd", "Entrypoint", "Volumes", "ExposedPorts", "Labels", "OnBuild"]), User="", WorkingDir="", ArgsEscaped=True)
it.update(docker_version="20.10.7", container_config={"Cmd": None}, variant="")'
        edit saved/manifest.json 'it[0]["RepoTags"] = None'"#,
    );
    sandbox.check("saved").finds(&MISSING);
}

#[test]
fn a_damaged_image_is_refused_and_the_other_targets_are_still_judged() {
    let sandbox = with("image app; save app docker-archive:whole.tar");
    let largest = "cp -r layout bad; blob=$(ls -S bad/blobs/sha256/* | head -n 1)";
    let member = |code: &str| {
        format!(
            "python3 -c 'import tarfile\nwith tarfile.open(\"made\", \"w\") as t:\n  m = tarfile.TarInfo(\"a\"); {code}; t.addfile(m)'
            umoci tag --image layout:app next; layer next change made; save next oci:bad; umoci rm --image layout:next"
        )
    };
    let damages = [
        ("head -c 1000000 whole.tar >bad".to_owned(), "is cut short"),
        ("gzip <whole.tar >bad; truncate -s 100000 bad".to_owned(), "it is cut short or damaged"),
        ("cp whole.tar bad; poke bad 20 garbage".to_owned(), "not a readable tar archive"),
        ("tar -cf bad layout/blobs".to_owned(), "it holds no ELF file"),
        ("seq 1000 | gzip >bad".to_owned(), "it is not a tar archive"),
        (r"printf '\xfd7zXZ\0' >bad".to_owned(), "compressed with xz"),
        (format!("{largest}; rm $blob"), "is missing"),
        (format!("{largest}; truncate -s -1 $blob"), "is cut short"),
        (format!("{largest}; poke $blob 90000 garbage"), "layer 1: "),
        (format!("{largest}; echo '{{' >bad/index.json"), "its file index.json is malformed"),
        (member("m.name = \"../escaped\""), "layer 2: its member ../escaped lies outside the archive's root"),
        (member("m.name = \"a/\" * 3000"), "longer than the limit of 4096 bytes"),
        (member("m.name = \"a\" * 5000000"), "a header is larger than the limit of 1 MiB"),
        (member("m.type = tarfile.LNKTYPE; m.linkname = \"/absent\""), "it links to absent, which is no file"),
        (
            "mkdir bad; tar -C bad -xf whole.tar; edit bad/manifest.json 'it[0][\"Layers\"] = [\"../whole.tar\"]'"
                .to_owned(),
            "lies outside the image",
        ),
        (
            "save app oci:bad:app; umoci config --image bad:app --os windows".to_owned(),
            "it is an image for windows, not for Linux",
        ),
    ];
    for (damage, reason) in damages {
        sandbox.ok(&format!("rm -rf bad; {damage}"));
        let ran = sandbox.run("ulimit -d 500000 -t 30; abilint bad whole.tar --format json");
        ran.exits(2).complains("error: bad: ").complains(reason).finds(&MISSING);
    }
    sandbox.refuses("-", "it is empty");
    sandbox.refuses("app:1", "docker save app:1 | abilint -");
    sandbox.run("TMPDIR=absent/folder abilint layout").exits(2).complains("set TMPDIR");
    assert_eq!(sandbox.ok("find .. -name escaped; ls -A ../tmp").stdout, "");
}

#[test]
fn a_sparse_member_is_unchecked_and_not_misread() {
    let sandbox = Sandbox::with("python_root; package codec ''; truncate -s +1M $SITE/codec/_core.abi3.so");
    for format in ["gnu", "pax"] {
        sandbox.ok(&format!("tar -C root --sparse --format={format} -cf exported ."));
        sandbox.check("exported").exits(0).finds(&["note unloadable-object codec"]).prints("stored as a sparse file");
    }
}

#[test]
fn a_finding_names_the_layers_behind_it_and_a_command_for_the_engine() {
    let sandbox = with(
        r"image app LD_LIBRARY_PATH=/opt/vendor
        install -D absent/libcodec.so.1 added/opt/vendor/libcodec.so.1
        layer app 'RUN /bin/sh -c apt-get install libcodec1 # buildkit' added
        write cleaned/opt/.wh.vendor; layer app $'/bin/sh -c apt-get autoremove\e[0m' cleaned
        save app docker-archive:app.tar:example/app:1
        SITE=stage broken codec libcodec.so.1; wheel stage wheels/codec-1.0-cp38-abi3-linux_x86_64.whl",
    );
    sandbox.run("abilint app.tar").exits(1).prints("/codec/_core.abi3.so comes from layer 1 (COPY root /).").prints(
        "/opt/vendor/libcodec.so.1 came from layer 2 (RUN apt-get install libcodec1), and was removed by layer 3 \
         (RUN apt-get autoremove\\u{1b}[0m).",
    );
    sandbox.run("abilint app.tar --with wheels").exits(1).prints("removed by layer 3").omits("comes from");
    let reproducer = |arguments: &str| sandbox.check(arguments).findings()[0]["reproduce"].clone();
    let rest = "--entrypoint /opt/venv/bin/python docker.io/example/app:1 -c 'import codec'";
    assert_eq!(reproducer("app.tar"), format!("docker run --rm --pull never {rest}"));
    assert_eq!(
        reproducer("app.tar --library-path /x"),
        format!("docker run --rm --pull never -e LD_LIBRARY_PATH=/x {rest}")
    );
    let id = sandbox.ok("skopeo inspect --raw --config oci:layout:app | sha256sum | head -c 64").stdout;
    assert!(reproducer("layout").to_string().contains(&format!("python {id} -c")));
}

#[test]
fn images_come_as_a_folder_of_blobs_through_a_pipe_and_with_a_long_window() {
    let sandbox =
        with("image app; save app dir:blobs --format v2s2; save app oci-archive:oci; zstd -q --long=30 <oci >long");
    for form in ["blobs", "<(cat oci)", "--root <(cat oci)", "long"] {
        sandbox.check(form).finds(&MISSING);
    }
    sandbox.ok("abilint <(cat oci) --since <(cat oci)");
}

#[test]
fn of_all_the_tags_of_a_repository_the_latest_is_judged() {
    let sandbox = with(
        "image latest; cp absent/* root/usr/lib; image 1.0; mkdir both
        for tag in 1.0 latest; do save $tag docker-archive:$tag.tar:app:$tag; tar -C both -xf $tag.tar; mv both/manifest.json $tag.json; done
        cp 1.0.json both/manifest.json; edit both/manifest.json 'it += json.load(open(\"latest.json\"))'; tar -C both -cf both.tar .
        sed -i s/app:latest/app:2.0/ both/manifest.json; tar -C both -cf numbered.tar .",
    );
    sandbox.run("abilint - <both.tar").exits(1).prints("the image docker.io/library/app:latest");
    sandbox.refuses("- <numbered.tar", "save only one, as in: docker save docker.io/library/app:1.0");
}

#[test]
fn what_is_cut_between_members_or_does_not_match_its_digest_is_refused() {
    let sandbox = with(
        r#"image app; tar -C root -cf export.tar .
        truncate -s "$("$PYTHON" -c 'import tarfile; print(tarfile.open("export.tar").getmembers()[-1].offset)')" export.tar
        blob=$(ls -S layout/blobs/sha256/* | sed -n 1p); size=$(stat -c %s $blob); : >$blob; truncate -s $size $blob"#,
    );
    sandbox.refuses("export.tar", "it is cut short");
    sandbox.refuses("layout", "layer 1: it does not match its digest");
}
