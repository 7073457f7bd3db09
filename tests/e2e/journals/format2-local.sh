# shellcheck shell=sh
# Restores, into the working folder, what the release with journal format 2 left behind for
# local runs: a whole state folder.
# Never make it anew: it stands for those that users have. The program is ./work.
#   run 1, "daily" with --once monday and the event "billed": keys a and b, done.
#   run 2, "single", under {} with the event "single-over", cancelled: s1 is done, s2bad has failed,
#     s3slow is in doubt and s4 has not started.
#   run 3, "batch", under {keys}, cancelled: b1 and b2 are done, b3 and b4bad have failed (though b3
#     was done), b5 and b6slow are in doubt, and b7 and b8 have not started.
#   run 4, the chain ./night.toml with the event "night-over": step load (run 5) is done, step bill
#     (run 6) has failed, and step mail waits.
#   run 7, a pass of the outbox /tmp/ballast-format2/shop.db: o1 and p1 are marked, and o2bad, of
#     o1's group, has failed.
#   run 8, "post", to ${TARGET} with --bulk 2: of h1 to h6, h3 and h4 have failed.
# The workdir of run 8 is /tmp/ballast-format2, and that of the others /proc/self/cwd.
set -e
mkdir -m 700 state
mkdir -m 700 state/names
mkdir -m 700 state/outboxes
mkdir -m 700 state/runs
mkdir -m 700 state/runs/1
mkdir -m 700 state/runs/2
mkdir -m 700 state/runs/3
mkdir -m 700 state/runs/4
mkdir -m 700 state/runs/5
mkdir -m 700 state/runs/6
mkdir -m 700 state/runs/7
mkdir -m 700 state/runs/8
base64 -d >state/events <<'END'
UkMKBmJpbGxlZBIuZGFpbHkKbW9uZGF5CiM4NDNkODdjODJkOWM1OWZkMzY3ZGFkNWYxZGFkMThlMhgBIIbgj/eoiJkD
END
: >state/events.lock
base64 -d >state/names/batch.history <<'END'
CY1BMY9QRDCiEiA5NGI3MmI5MTZlZmQ2M2ZjNDE5ODQ2MGJlZTQ4ZmVmYhl7FK5H4XqEPyHxjSiwBhlBPzoQfH5NtQcDpgiVg021
BwamCEIINsgIOjbICDo=
END
: >state/names/batch.lock
base64 -d >state/names/daily.history <<'END'
CY1BMY9QRDCiEi5kYWlseQptb25kYXkKIzg0M2Q4N2M4MmQ5YzU5ZmQzNjdkYWQ1ZjFkYWQxOGUyGXsUrkfheoQ/Idz1swX0nmE/
OhCM7AGGTNxjr6XxAYZM32OvQggn/CA7M+bxOg==
END
: >state/names/daily.lock
: >state/names/night.bill.lock
base64 -d >state/names/night.load.history <<'END'
CY1BMY9QRDCiEikKNApsb2FkCiNjMDc3M2I3OWIxNWU1Yjc0MGEzMTllNjhmM2FiMDJiMhl7FK5H4XqEPyF3/WwxqhNTPw==
END
: >state/names/night.load.lock
: >state/names/night.lock
: >state/names/post.lock
base64 -d >state/names/single.history <<'END'
CY1BMY9QRDCiEiBjMzFhZmNiODg0YzAxMDE4YmM5ZGU4ZmU2YzcxYmQxNRl7FK5H4XqEPyG2WBk+6p1RPzoISdF4tQf/2AhCBFLv
jDo=
END
: >state/names/single.lock
base64 -d >state/outboxes/64fc03443cb5996b <<'END'
EmQaI3NxbGl0ZTovdG1wL2JhbGxhc3QtZm9ybWF0Mi9zaG9wLmRiIj1zZWxlY3QgaWQsIGtleSwgZmFtaWx5IGZyb20gb3V0Ym94
IHdoZXJlIHNlbnQgPSAwIG9yZGVyIGJ5IGlkOjISMHVwZGF0ZSBvdXRib3ggc2V0IHNlbnQgPSBzZW50ICsgMSB3aGVyZSBpZCA9
IDppZA==
END
base64 -d >state/runs/1/card <<'END'
CAESBWRhaWx5GAIyAggCOAJAAmEAAAAAAAAAQGkAAAAAAAAAQHADeQAAAAAAAPg/gAGGso/3qIiZA4gB39CP96iImQOYAQOgAQP4
AQCIAgE=
END
: >state/runs/1/claim
sqlite3 state/runs/1/journal.db >/dev/null <<'END'
pragma auto_vacuum = incremental;
pragma journal_mode = wal;
pragma user_version = 2;
PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE journal(id integer, epoch integer, last_run integer);
INSERT INTO journal VALUES(-3122293087213449633,1,1);
CREATE TABLE runs(id integer primary key, token blob unique, name blob, chain integer,
                    definition blob, crc integer);
INSERT INTO runs VALUES(1,X'6461696c790a6d6f6e6461790a233834336438376338326439633539666433363764616435663164616431386532',X'6461696c79',0,X'0a2e6461696c790a6d6f6e6461790a23383433643837633832643963353966643336376461643566316461643138653212056461696c791a1c0a062e2f776f726b0a027b7d3a0e2f70726f632f73656c662f63776422002a0032460802100218022002290000000000000040420d6f6e6520756e697420656163685224099f2229179a53283f11fd4008b4b369fe3e19ac6bf17f007fcc3e2158c32c5149df4c3f3a0662696c6c6564420b0a06736f7572636512012d42110a0770726f6772616d12062e2f776f726b42190a07776f726b646972120e2f70726f632f73656c662f637764420f0a056576656e74120662696c6c6564800101',3151036913);
CREATE TABLE states(run integer primary key, live integer, status blob, crc integer);
INSERT INTO states VALUES(1,0,X'080112056461696c7918023202080238024002610000000000000040690000000000000040700379000000000000f83f800186b28ff7a88899038801dfd08ff7a8889903980103a00103a80101f80100880201',3261643129);
CREATE TABLE chunks(token blob, first integer, time integer, chunk blob, crc integer,
                      unique(token, first));
INSERT INTO chunks VALUES(X'6461696c790a6d6f6e6461790a233834336438376338326439633539666433363764616435663164616431386532',0,1799086888179160,X'12120801100119000000000000f03f22030a016112120802100119000000000000f03f22030a0162',1341427317);
CREATE TABLE pages(key integer primary key, notable integer, page blob, crc integer);
INSERT INTO pages VALUES(4294967296,0,X'0886b28ff7a8889903121a0a18098f46ce2730170d03120973686f702d393135341a020001',579221105);
INSERT INTO pages VALUES(4294967297,1,X'08a5cb8ff7a8889903121812160a14080218a8bb8ff7a888990320c80e280240026001',3893941167);
INSERT INTO pages VALUES(4294967298,1,X'08dfd08ff7a8889903121612140a12080118adb98ff7a888990320b11328014002',3366466601);
CREATE TABLE outputs(key integer primary key, output blob, crc integer);
CREATE TABLE pieces(run integer, lease integer, offset integer, piece blob, crc integer,
                      unique(run, lease, offset));
CREATE TABLE notes(run integer, key blob, value blob, primary key(run, key)) without rowid;
CREATE TABLE events(number integer primary key, token blob unique, name blob, time integer);
INSERT INTO events VALUES(1,X'6461696c790a6d6f6e6461790a233834336438376338326439633539666433363764616435663164616431386532',X'62696c6c6564',1799086888183903);
CREATE TABLE places(run integer, lease integer, offset integer, position integer,
                          size integer, crc integer, primary key(run, lease, offset)) without rowid;
CREATE TABLE pruned(run integer primary key, key blob unique, state integer);
CREATE INDEX runs_by_name on runs(name, id);
COMMIT;
END
: >state/runs/1/lock
base64 -d >state/runs/1/once <<'END'
ZGFpbHkKbW9uZGF5CiM=
END
base64 -d >state/runs/2/card <<'END'
CAISBnNpbmdsZRgGIAMyCAgBEAEYASABOARAAUgBYQAAAAAAABBAaQAAAAAAAAhAcAF5AAAAAAAA+D+AAaOYkfeoiJkDiAHWvpT3
qIiZA5gBBaABBfgBAIgCAQ==
END
: >state/runs/2/claim
sqlite3 state/runs/2/journal.db >/dev/null <<'END'
pragma auto_vacuum = incremental;
pragma journal_mode = wal;
pragma user_version = 2;
PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE journal(id integer, epoch integer, last_run integer);
INSERT INTO journal VALUES(1367511223816973082,1,2);
CREATE TABLE runs(id integer primary key, token blob unique, name blob, chain integer,
                    definition blob, crc integer);
INSERT INTO runs VALUES(2,X'6333316166636238383463303130313862633964653866653663373162643135',X'73696e676c65',0,X'0a206333316166636238383463303130313862633964653866653663373162643135120673696e676c651a1c0a062e2f776f726b0a027b7d3a0e2f70726f632f73656c662f637764220258002a0032460804100418042004290000000000001040420d6f6e6520756e6974206561636852240908270c44fbca263f119b8bf7976886003f1930109272e80ed13e21957a53e70a1c543f3a0b73696e676c652d6f766572420b0a06736f7572636512012d42110a0770726f6772616d12062e2f776f726b42190a07776f726b646972120e2f70726f632f73656c662f63776442090a046a6f627312013142140a056576656e74120b73696e676c652d6f766572800101',3706010426);
CREATE TABLE states(run integer primary key, live integer, status blob, crc integer);
INSERT INTO states VALUES(2,0,X'0802120673696e676c651806200332080801100118012001380440014801610000000000001040690000000000000840700179000000000000f83f8001a39891f7a88899038801d6be94f7a8889903980105a00105f80100880201',1615090314);
CREATE TABLE chunks(token blob, first integer, time integer, chunk blob, crc integer,
                      unique(token, first));
INSERT INTO chunks VALUES(X'6333316166636238383463303130313862633964653866653663373162643135',0,1799086888208871,X'12130801100119000000000000f03f22040a02733112160802100119000000000000f03f22070a05733262616412170803100119000000000000f03f22080a067333736c6f7712130804100119000000000000f03f22040a027334',2840510935);
CREATE TABLE pages(key integer primary key, notable integer, page blob, crc integer);
INSERT INTO pages VALUES(8589934592,0,X'08a39891f7a888990312190a1709b7845b3ee8facc4b120973686f702d393136361a0100',2184010070);
INSERT INTO pages VALUES(8589934593,1,X'08c5a891f7a8889903121612140a12080118c79f91f7a888990320be082801400312190a1709b7845b3ee8facc4b120973686f702d393136361a0101',537241555);
INSERT INTO pages VALUES(8589934594,1,X'08bdb491f7a8889903124f124d0a4b0802100118f8ab91f7a888990320940828014a176e6f207375636820637573746f6d65722073326261640a521108071a0d6578697420737461747573203760017a0973686f702d3931363612190a1709b7845b3ee8facc4b120973686f702d393136361a0102',1762841360);
INSERT INTO pages VALUES(8589934595,1,X'08c5a094f7a8889903120d220b0803295ba7e1cacdfd366e',2355343828);
INSERT INTO pages VALUES(8589934596,1,X'08d6be94f7a8889903123a12380a360803100318ccb791f7a888990320c2850328015214100f1a1073746f707065642068616c662077617960027a0973686f702d39313636',3576421044);
CREATE TABLE outputs(key integer primary key, output blob, crc integer);
INSERT INTO outputs VALUES(8589934593,X'73310a',2407457207);
CREATE TABLE pieces(run integer, lease integer, offset integer, piece blob, crc integer,
                      unique(run, lease, offset));
CREATE TABLE notes(run integer, key blob, value blob, primary key(run, key)) without rowid;
INSERT INTO notes VALUES(0,X'656d6265646465642d736c6f7473',X'31');
CREATE TABLE events(number integer primary key, token blob unique, name blob, time integer);
CREATE TABLE places(run integer, lease integer, offset integer, position integer,
                          size integer, crc integer, primary key(run, lease, offset)) without rowid;
CREATE TABLE pruned(run integer primary key, key blob unique, state integer);
CREATE INDEX runs_by_name on runs(name, id);
COMMIT;
END
: >state/runs/2/lock
base64 -d >state/runs/3/card <<'END'
CAMSBWJhdGNoGAYgAzIICAIQAhgCIAI4BEABSAFhAAAAAAAAIEBpAAAAAAAAGEBwAXkAAAAAAAD4P4AB5f2V96iImQOIAZqKmfeo
iJkDmAEFoAEF+AEAiAIB
END
: >state/runs/3/claim
sqlite3 state/runs/3/journal.db >/dev/null <<'END'
pragma auto_vacuum = incremental;
pragma journal_mode = wal;
pragma user_version = 2;
PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE journal(id integer, epoch integer, last_run integer);
INSERT INTO journal VALUES(-7989783317434599758,1,3);
CREATE TABLE runs(id integer primary key, token blob unique, name blob, chain integer,
                    definition blob, crc integer);
INSERT INTO runs VALUES(3,X'3934623732623931366566643633666334313938343630626565343866656662',X'6261746368',0,X'0a203934623732623931366566643633666334313938343630626565343866656662120562617463681a200a062e2f776f726b0a067b6b6579737d3a0e2f70726f632f73656c662f637764220258002a00323f080810081808200429000000000000204042066c696d697473522409b305c6f295dd2f3f11b7fcc70f8363003f1926d789d5637ee53e21c076be0cb75d473f3a0a62617463682d6f766572420b0a06736f7572636512012d42110a0c7061636b65742d6974656d7312013242110a0770726f6772616d12062e2f776f726b42190a07776f726b646972120e2f70726f632f73656c662f63776442090a046a6f627312013142130a056576656e74120a62617463682d6f766572800101',1112632397);
CREATE TABLE states(run integer primary key, live integer, status blob, crc integer);
INSERT INTO states VALUES(3,0,X'0803120562617463681806200332080802100218022002380440014801610000000000002040690000000000001840700179000000000000f83f8001e5fd95f7a888990388019a8a99f7a8889903980105a00105f80100880201',1841368135);
CREATE TABLE chunks(token blob, first integer, time integer, chunk blob, crc integer,
                      unique(token, first));
INSERT INTO chunks VALUES(X'3934623732623931366566643633666334313938343630626565343866656662',0,1799086888287348,X'12170801100219000000000000004022080a0262310a026232121a08021002190000000000000040220b0a0262330a056234626164121b08031002190000000000000040220c0a0262350a066236736c6f7712170804100219000000000000004022080a0262370a026238',4064398508);
CREATE TABLE pages(key integer primary key, notable integer, page blob, crc integer);
INSERT INTO pages VALUES(12884901888,0,X'08e88396f7a888990312190a1709d8f444c64bb94cee120973686f702d393138351a0100',3267763174);
INSERT INTO pages VALUES(12884901889,1,X'088e9196f7a8889903121612140a12080118c08896f7a8889903209e082801400612190a1709d8f444c64bb94cee120973686f702d393138351a0101',1960578319);
INSERT INTO pages VALUES(12884901890,1,X'08a29c96f7a8889903124f124d0a4b08021001189a9496f7a888990320dc0728014a176e6f207375636820637573746f6d65722062346261640a521108071a0d6578697420737461747573203760017a0973686f702d3931383512190a1709d8f444c64bb94cee120973686f702d393138351a0102',2908569867);
INSERT INTO pages VALUES(12884901891,1,X'08afee98f7a8889903120d220b0803292b01488d30cbc965',1550034464);
INSERT INTO pages VALUES(12884901892,1,X'089a8a99f7a8889903123a12380a360803100318ed9f96f7a888990320fbe90228015214100f1a1073746f707065642068616c662077617960027a0973686f702d39313835',2089359765);
CREATE TABLE outputs(key integer primary key, output blob, crc integer);
INSERT INTO outputs VALUES(12884901889,X'62310a62320a',1106566273);
CREATE TABLE pieces(run integer, lease integer, offset integer, piece blob, crc integer,
                      unique(run, lease, offset));
CREATE TABLE notes(run integer, key blob, value blob, primary key(run, key)) without rowid;
INSERT INTO notes VALUES(0,X'656d6265646465642d736c6f7473',X'31');
CREATE TABLE events(number integer primary key, token blob unique, name blob, time integer);
CREATE TABLE places(run integer, lease integer, offset integer, position integer,
                          size integer, crc integer, primary key(run, lease, offset)) without rowid;
CREATE TABLE pruned(run integer primary key, key blob unique, state integer);
CREATE INDEX runs_by_name on runs(name, id);
COMMIT;
END
: >state/runs/3/lock
base64 -d >state/runs/4/card <<'END'
CAQSBW5pZ2h0GAMyBAgBEAE4A0ABSAFhAAAAAAAACEBpAAAAAAAAAECAAbO1mveoiJkDiAHHtJ33qIiZAw==
END
: >state/runs/4/claim
sqlite3 state/runs/4/journal.db >/dev/null <<'END'
pragma auto_vacuum = incremental;
pragma journal_mode = wal;
pragma user_version = 2;
PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE journal(id integer, epoch integer, last_run integer);
INSERT INTO journal VALUES(-2916611342782376619,1,4);
CREATE TABLE runs(id integer primary key, token blob unique, name blob, chain integer,
                    definition blob, crc integer);
INSERT INTO runs VALUES(4,X'6435333665333435303739653934386435393965623435633264383839663766',X'6e69676874',0,X'0a20643533366533343530373965393438643539396562343563326438383966376612056e69676874220032124205636861696e52092142485a4d7e5bb53e3a0a6e696768742d6f766572',2470120719);
CREATE TABLE states(run integer primary key, live integer, status blob, crc integer);
INSERT INTO states VALUES(4,0,X'080412056e69676874180232008001b3b59af7a88899038801b3b59af7a8889903f80100',3779872288);
CREATE TABLE chunks(token blob, first integer, time integer, chunk blob, crc integer,
                      unique(token, first));
CREATE TABLE pages(key integer primary key, notable integer, page blob, crc integer);
CREATE TABLE outputs(key integer primary key, output blob, crc integer);
CREATE TABLE pieces(run integer, lease integer, offset integer, piece blob, crc integer,
                      unique(run, lease, offset));
CREATE TABLE notes(run integer, key blob, value blob, primary key(run, key)) without rowid;
INSERT INTO notes VALUES(4,X'636861696e',X'0a192f70726f632f73656c662f6377642f6e696768742e746f6d6c1a620a046c6f6164180222580805120a6e696768742e6c6f61641802320208013801400161000000000000f03f69000000000000f03f700379000000000000f83f800194bc9bf7a8889903880181d09bf7a8889903980102a00102b00104f801008802011a660a0462696c6c12046c6f6164180322560806120a6e696768742e62696c6c180332021001380161000000000000f03f69000000000000f03f700379000000000000f83f8001d5f99cf7a88899038801e5889df7a8889903980102a00102b00104f801008802011a0c0a046d61696c120462696c6c');
INSERT INTO notes VALUES(4,X'636861696e2d737461747573',X'18033204080110013803400148016100000000000008406900000000000000408801c7b49df7a8889903');
CREATE TABLE events(number integer primary key, token blob unique, name blob, time integer);
CREATE TABLE places(run integer, lease integer, offset integer, position integer,
                          size integer, crc integer, primary key(run, lease, offset)) without rowid;
CREATE TABLE pruned(run integer primary key, key blob unique, state integer);
CREATE INDEX runs_by_name on runs(name, id);
COMMIT;
END
: >state/runs/4/lock
base64 -d >state/runs/5/card <<'END'
CAUSCm5pZ2h0LmxvYWQYAjICCAE4AUABYQAAAAAAAPA/aQAAAAAAAPA/cAN5AAAAAAAA+D+AAZS8m/eoiJkDiAGB0Jv3qIiZA5gB
AqABArABBPgBAIgCAQ==
END
: >state/runs/5/claim
sqlite3 state/runs/5/journal.db >/dev/null <<'END'
pragma auto_vacuum = incremental;
pragma journal_mode = wal;
pragma user_version = 2;
PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE journal(id integer, epoch integer, last_run integer);
INSERT INTO journal VALUES(5850791538486812582,1,5);
CREATE TABLE runs(id integer primary key, token blob unique, name blob, chain integer,
                    definition blob, crc integer);
INSERT INTO runs VALUES(5,X'0a340a6c6f61640a236330373733623739623135653562373430613331396536386633616230326232',X'6e696768742e6c6f6164',4,X'0a290a340a6c6f61640a236330373733623739623135653562373430613331396536386633616230326232120a6e696768742e6c6f61641a1e0a062e2f776f726b0a046c6f61643a0e2f70726f632f73656c662f63776422002a00322910011801200129000000000000f03f420d706c61696e20636f6d6d616e64520921e4870dc04d19443f42110a0770726f6772616d12062e2f776f726b42190a07776f726b646972120e2f70726f632f73656c662f6377644804800101',553370832);
CREATE TABLE states(run integer primary key, live integer, status blob, crc integer);
INSERT INTO states VALUES(5,0,X'0805120a6e696768742e6c6f61641802320208013801400161000000000000f03f69000000000000f03f700379000000000000f83f800194bc9bf7a8889903880181d09bf7a8889903980102a00102a80101b00104f80100880201',2954616108);
CREATE TABLE chunks(token blob, first integer, time integer, chunk blob, crc integer,
                      unique(token, first));
INSERT INTO chunks VALUES(X'0a340a6c6f61640a236330373733623739623135653562373430613331396536386633616230326232',0,1799086888377204,X'120d0801100119000000000000f03f',2934330687);
CREATE TABLE pages(key integer primary key, notable integer, page blob, crc integer);
INSERT INTO pages VALUES(21474836480,0,X'089bc29bf7a888990312190a17095f6786239b4fa3b2120973686f702d393230381a0100',441738007);
INSERT INTO pages VALUES(21474836481,1,X'0881d09bf7a8889903121612140a12080118b9c69bf7a888990320980928014005',426511744);
CREATE TABLE outputs(key integer primary key, output blob, crc integer);
CREATE TABLE pieces(run integer, lease integer, offset integer, piece blob, crc integer,
                      unique(run, lease, offset));
CREATE TABLE notes(run integer, key blob, value blob, primary key(run, key)) without rowid;
CREATE TABLE events(number integer primary key, token blob unique, name blob, time integer);
CREATE TABLE places(run integer, lease integer, offset integer, position integer,
                          size integer, crc integer, primary key(run, lease, offset)) without rowid;
CREATE TABLE pruned(run integer primary key, key blob unique, state integer);
CREATE INDEX runs_by_name on runs(name, id);
COMMIT;
END
: >state/runs/5/lock
base64 -d >state/runs/5/once <<'END'
CjQKbG9hZAoj
END
base64 -d >state/runs/6/card <<'END'
CAYSCm5pZ2h0LmJpbGwYAzICEAE4AWEAAAAAAADwP2kAAAAAAADwP3ADeQAAAAAAAPg/gAHV+Zz3qIiZA4gB5Yid96iImQOYAQKg
AQKwAQT4AQCIAgE=
END
: >state/runs/6/claim
sqlite3 state/runs/6/journal.db >/dev/null <<'END'
pragma auto_vacuum = incremental;
pragma journal_mode = wal;
pragma user_version = 2;
PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE journal(id integer, epoch integer, last_run integer);
INSERT INTO journal VALUES(4665960911827612849,1,6);
CREATE TABLE runs(id integer primary key, token blob unique, name blob, chain integer,
                    definition blob, crc integer);
INSERT INTO runs VALUES(6,X'0a340a62696c6c0a236161343536363930633064663663303230336134353164376332353663326137',X'6e696768742e62696c6c',4,X'0a290a340a62696c6c0a236161343536363930633064663663303230336134353164376332353663326137120a6e696768742e62696c6c1a220a062e2f776f726b0a0862696c6c2d6261643a0e2f70726f632f73656c662f63776422002a00322910011801200129000000000000f03f420d706c61696e20636f6d6d616e645209211ec41f5c392f493f42110a0770726f6772616d12062e2f776f726b42190a07776f726b646972120e2f70726f632f73656c662f6377644804800101',4108179110);
CREATE TABLE states(run integer primary key, live integer, status blob, crc integer);
INSERT INTO states VALUES(6,0,X'0806120a6e696768742e62696c6c180332021001380161000000000000f03f69000000000000f03f700379000000000000f83f8001d5f99cf7a88899038801e5889df7a8889903980102a00102b00104f80100880201',928819273);
CREATE TABLE chunks(token blob, first integer, time integer, chunk blob, crc integer,
                      unique(token, first));
INSERT INTO chunks VALUES(X'0a340a62696c6c0a236161343536363930633064663663303230336134353164376332353663326137',0,1799086888401396,X'120d0801100119000000000000f03f',2934330687);
CREATE TABLE pages(key integer primary key, notable integer, page blob, crc integer);
INSERT INTO pages VALUES(25769803776,0,X'08d5f99cf7a888990312190a1709d1972a5edce2f0e8120973686f702d393231371a0100',1198862631);
INSERT INTO pages VALUES(25769803777,1,X'08e5889df7a88899031250124e0a4c0801100118f4ff9cf7a888990320ad0828014a1a6e6f207375636820637573746f6d65722062696c6c2d6261640a521108071a0d657869742073746174757320377a0973686f702d39323137',624317888);
CREATE TABLE outputs(key integer primary key, output blob, crc integer);
CREATE TABLE pieces(run integer, lease integer, offset integer, piece blob, crc integer,
                      unique(run, lease, offset));
CREATE TABLE notes(run integer, key blob, value blob, primary key(run, key)) without rowid;
CREATE TABLE events(number integer primary key, token blob unique, name blob, time integer);
CREATE TABLE places(run integer, lease integer, offset integer, position integer,
                          size integer, crc integer, primary key(run, lease, offset)) without rowid;
CREATE TABLE pruned(run integer primary key, key blob unique, state integer);
CREATE INDEX runs_by_name on runs(name, id);
COMMIT;
END
: >state/runs/6/lock
base64 -d >state/runs/6/once <<'END'
CjQKYmlsbAoj
END
base64 -d >state/runs/7/card <<'END'
CAcYAzIECAIQATgCQAFhAAAAAAAACEBpAAAAAAAACEBwAXkAAAAAAAD4P4ABxvOe96iImQOIAf+jn/eoiJkDmAEDoAED8gEdChCt
QsUaReQzJGuZtTxEA/xkEAMZVKtHy5UCUT/4AQA=
END
: >state/runs/7/claim
sqlite3 state/runs/7/journal.db >/dev/null <<'END'
pragma auto_vacuum = incremental;
pragma journal_mode = wal;
pragma user_version = 2;
PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE journal(id integer, epoch integer, last_run integer);
INSERT INTO journal VALUES(-3856168922777044738,1,7);
CREATE TABLE runs(id integer primary key, token blob unique, name blob, chain integer,
                    definition blob, crc integer);
INSERT INTO runs VALUES(7,X'3533623966383635633936663434363831643538333935323065353638303363',X'',0,X'0a2035336239663836356339366634343638316435383339353230653536383033631a1e0a062e2f776f726b0a027b7d3a0e2f70726f632f73656c662f637764680122002a0032460803100318022002290000000000000840420d6f6e6520756e69742065616368522409661e7fbd502d333f113ac566249bdb0f3f19be244c532fb8c93e212fc53ec969c4463f42460a057175657279123d73656c6563742069642c206b65792c2066616d696c792066726f6d206f7574626f782077686572652073656e74203d2030206f72646572206279206964420a0a036b657912036b6579420f0a0567726f7570120666616d696c7942080a0269641202696442380a046d61726b1230757064617465206f7574626f78207365742073656e74203d2073656e74202b2031207768657265206964203d203a696442110a0770726f6772616d12062e2f776f726b42190a07776f726b646972120e2f70726f632f73656c662f63776442090a046a6f62731201317a10ad42c51a45e433246b99b53c4403fc64',2474811183);
CREATE TABLE states(run integer primary key, live integer, status blob, crc integer);
INSERT INTO states VALUES(7,0,X'0807180332040802100138024001610000000000000840690000000000000840700179000000000000f83f8001c6f39ef7a88899038801ffa39ff7a8889903980103a00103f2011d0a10ad42c51a45e433246b99b53c4403fc6410031954ab47cb9502513ff80100',1312668377);
CREATE TABLE chunks(token blob, first integer, time integer, chunk blob, crc integer,
                      unique(token, first));
INSERT INTO chunks VALUES(X'3533623966383635633936663434363831643538333935323065353638303363',0,1799086888433426,X'122d08011002190000000000000040221e0a026f310a056f3262616412020000220200012a01312a01323a03120178121e0802100119000000000000f03f220f0a0270312201002a01333a03120179',210351137);
CREATE TABLE pages(key integer primary key, notable integer, page blob, crc integer);
INSERT INTO pages VALUES(30064771072,0,X'08c6f39ef7a888990312190a17096e437dc75be48bd1120973686f702d393232371a0100',2254298118);
INSERT INTO pages VALUES(30064771073,1,X'08d9969ff7a8889903125312510a4f0801100118f7fa9ef7a888990320ab1b280140034a176e6f207375636820637573746f6d6572206f326261640a521508071a0d65786974207374617475732037220201027a0973686f702d3932323712190a17096e437dc75be48bd1120973686f702d393232371a0101',3527752662);
INSERT INTO pages VALUES(30064771074,1,X'08ffa39ff7a8889903121812160a14080218cc9a9ff7a8889903208109280140036001',1833672591);
CREATE TABLE outputs(key integer primary key, output blob, crc integer);
INSERT INTO outputs VALUES(30064771073,X'6f310a',2588064675);
INSERT INTO outputs VALUES(30064771074,X'70310a',2369282030);
CREATE TABLE pieces(run integer, lease integer, offset integer, piece blob, crc integer,
                      unique(run, lease, offset));
CREATE TABLE notes(run integer, key blob, value blob, primary key(run, key)) without rowid;
INSERT INTO notes VALUES(0,X'656d6265646465642d736c6f7473',X'31');
CREATE TABLE events(number integer primary key, token blob unique, name blob, time integer);
CREATE TABLE places(run integer, lease integer, offset integer, position integer,
                          size integer, crc integer, primary key(run, lease, offset)) without rowid;
CREATE TABLE pruned(run integer primary key, key blob unique, state integer);
CREATE INDEX runs_by_name on runs(name, id);
COMMIT;
END
: >state/runs/7/lock
base64 -d >state/runs/8/card <<'END'
CAgSBHBvc3QYAzIECAQQAjgBYQAAAAAAABhAaQAAAAAAABhAcAN5AAAAAAAA+D+AAc+wrfeoiJkDiAHojq73qIiZA5gBAqABAvgB
AIgCAQ==
END
: >state/runs/8/claim
sqlite3 state/runs/8/journal.db >/dev/null <<'END'
pragma auto_vacuum = incremental;
pragma journal_mode = wal;
pragma user_version = 2;
PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE journal(id integer, epoch integer, last_run integer);
INSERT INTO journal VALUES(-2156420350217461974,1,8);
CREATE TABLE runs(id integer primary key, token blob unique, name blob, chain integer,
                    definition blob, crc integer);
INSERT INTO runs VALUES(8,X'3438656366386237323132363839376362613333616138386364636136626135',X'706f7374',0,X'0a2034386563663862373231323638393763626133336161383863646361366261351204706f73741a25220d0a09247b5441524745547d18023a142f746d702f62616c6c6173742d666f726d61743222002a0032410806100618062001290000000000001840420862616c616e6365645224095f06a0a7baad283f11c60103272c080d3f19dac7936f7956d93e2135b7003cbbdf553f420b0a06736f7572636512012d420c0a077061636b65747312013142110a04687474701209247b5441524745547d42090a0462756c6b120132800101',541318384);
CREATE TABLE states(run integer primary key, live integer, status blob, crc integer);
INSERT INTO states VALUES(8,0,X'08081204706f737418033204080410023801610000000000001840690000000000001840700379000000000000f83f8001cfb0adf7a88899038801e88eaef7a8889903980102a00102f80100880201',669174566);
CREATE TABLE chunks(token blob, first integer, time integer, chunk blob, crc integer,
                      unique(token, first));
INSERT INTO chunks VALUES(X'3438656366386237323132363839376362613333616138386364636136626135',0,1799086888670324,X'12530801100619000000000000184022440a0268310a0268320a0268330a0268340a0268350a0268361a04226831221a04226832221a04226833221a04226834221a04226835221a04226836222206000102030405',1661047289);
CREATE TABLE pages(key integer primary key, notable integer, page blob, crc integer);
INSERT INTO pages VALUES(34359738368,0,X'08cfb0adf7a888990312190a170914be4d90a938a42f120973686f702d393238351a0100',1772564061);
INSERT INTO pages VALUES(34359738369,1,X'08e88eaef7a8889903123512330a310801100118c7b7adf7a888990320db56280152121a08485454502034303022060101020201017a0973686f702d39323835',783229657);
CREATE TABLE outputs(key integer primary key, output blob, crc integer);
CREATE TABLE pieces(run integer, lease integer, offset integer, piece blob, crc integer,
                      unique(run, lease, offset));
CREATE TABLE notes(run integer, key blob, value blob, primary key(run, key)) without rowid;
CREATE TABLE events(number integer primary key, token blob unique, name blob, time integer);
CREATE TABLE places(run integer, lease integer, offset integer, position integer,
                          size integer, crc integer, primary key(run, lease, offset)) without rowid;
CREATE TABLE pruned(run integer primary key, key blob unique, state integer);
CREATE INDEX runs_by_name on runs(name, id);
COMMIT;
END
: >state/runs/8/lock
