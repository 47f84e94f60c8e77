package job

import "time"

// Database says how a database is reached.
type Database struct {
	// URL starts with postgres://, mysql://, mariadb://, sqlserver:// or oracle://, or is sqlite: and a path.
	URL string `yaml:"database"`
	// Password replaces the one in the URL, and needs no escaping.
	Password string `yaml:"password" secret:"true"`
	// IAM logs in to PostgreSQL or MySQL on Amazon RDS with a token from the AWS credentials. Default: false.
	IAM bool `yaml:"iam"`
	// Timeout is the longest that one statement may take. Default: 10m.
	Timeout time.Duration `yaml:"timeout"`
}

// DatabaseSource reads a table or a query, page by page.
type DatabaseSource struct {
	Database `yaml:",inline"`
	// Table is the table or view to read, with its schema if need be: sales.orders.
	Table string `yaml:"table"`
	// Query is a SELECT to read in place of a table. Each :name in it is bound to that variable.
	Query string `yaml:"query"`
	// Key lists the columns to page by. They may repeat and be null. Default: the table's primary key.
	Key []string `yaml:"key"`
	// PageSize is the number of rows that one statement reads, or 0 to read all in one. Default: 10,000.
	PageSize *int64 `yaml:"page_size"`
	// Incremental reads only the rows that are new since the last run that succeeded.
	Incremental *Incremental `yaml:"incremental"`
}

// Incremental says how new rows are found.
type Incremental struct {
	// Column is a number, date or timestamp that rises as rows are added or changed.
	Column string `yaml:"column" required:"true"`
	// Start is the least value that the first run reads. Default: it reads every row.
	Start string `yaml:"start"`
	// Overlap reads again so far back, for rows that were committed late: 15m, 2d, or a number. Default: none.
	Overlap string `yaml:"overlap"`
}

// DatabaseTarget writes to a table.
type DatabaseTarget struct {
	Database `yaml:",inline"`
	// Table is the table to write to, with its schema if need be: sales.orders.
	Table string `yaml:"table" required:"true"`
	// Mode says what each row does. With replace, the load takes the place of all the table's rows. Default: insert.
	Mode string `yaml:"mode" enum:"insert,upsert,update,delete,replace"`
	// Key lists the columns that find a row, and is the primary key of a created table. Default: the table's primary key.
	Key []string `yaml:"key"`
	// Create makes the table if it is missing. Default: false.
	Create bool `yaml:"create"`
	// Nulls says whether a null clears its column (write) or leaves it as it is (skip). Default: write.
	Nulls string `yaml:"nulls" enum:"write,skip"`
	// CommitChunks commits each chunk as it is mapped. Default: false, the whole load is one transaction.
	CommitChunks bool `yaml:"commit_chunks"`
	// Ledger is the table that records what has been committed. Default: tranche_ledger, in the schema of the table.
	Ledger string `yaml:"ledger"`
	// GiveUpAfter fails the run if so many records at its start are all refused, or never if 0. Default: 1,000.
	GiveUpAfter *int64 `yaml:"give_up_after"`
}
