package job

// DatabaseSource holds the settings of its kind.
type DatabaseSource struct {
	URL string `yaml:"database"`
}

// DatabaseTarget holds the settings of its kind.
type DatabaseTarget struct {
	URL string `yaml:"database"`
}
