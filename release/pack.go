package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"io/fs"
	"path"
	"testing/fstest"
	"time"
)

// tree puts files in a folder, all of one date, so that the same files give the same archive.
func tree(folder string, contents files) fs.FS {
	date := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
	all := fstest.MapFS{}
	for name, data := range contents {
		mode := fs.FileMode(0o644)
		if name == "tranche" {
			mode = 0o755
		}
		all[folder+"/"+name] = &fstest.MapFile{Data: data, Mode: mode, ModTime: date}
		for parent := path.Dir(folder + "/" + name); parent != "."; parent = path.Dir(parent) {
			all[parent] = &fstest.MapFile{Mode: fs.ModeDir | 0o755, ModTime: date}
		}
	}
	return all
}

func packTar(folder string, contents files) ([]byte, error) {
	var packed bytes.Buffer
	compressed := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressed)
	err := errors.Join(archive.AddFS(tree(folder, contents)), archive.Close(), compressed.Close())
	return packed.Bytes(), err
}

func packZip(folder string, contents files) ([]byte, error) {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	err := errors.Join(archive.AddFS(tree(folder, contents)), archive.Close())
	return packed.Bytes(), err
}
