// The word count of data.py in Scala, after a small job that warms Spark up.
sc.parallelize(1 to 100).map(n => (n, n)).reduceByKey(_ + _).collect()
val start = System.nanoTime()
val pairs = sc.textFile(sc.getConf.get("spark.prose")).flatMap(_.split(" ")).map(word => (word, 1L))
val words = pairs.reduceByKey(_ + _).collect().length
println(s"${(System.nanoTime() - start) / 1e9} $words")
System.exit(0)
