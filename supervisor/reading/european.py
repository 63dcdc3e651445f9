"""The cues in Portuguese, Spanish, French, German and Russian. Each must match whole words."""

from .cues import Cue, Wording

PORTUGUESE: Wording = {
    Cue.DONE: r"""
        ^pronto|^feito|conclu[ií](?:d[oa]s?)?
        (?:finaliz|implement|atualiz|adicion|cri|aplic)ad[oa]s?
        corrigid[oa]s?|corrigi|fiz|removi|resolvi|escrevi|(?!sei)\w{2,}ei|testes (?:\w+ )?pass\w+
    """,
    Cue.UNFINISHED: r"faltam?|restam|ainda (?:preciso|falta)|até agora|em andamento",
    Cue.STAGE: r"^próxim[oa].{0,40}(?:fase|etapa) \d+",
    Cue.INTENT: r"vou|irei|seguirei|a seguir,? \w+o",
    Cue.LATER: r"quando|assim que|depois que|até que",
    Cue.WAITS: r"(?:aguardando|esperando)(?! (?:você|sua|seu))|ainda (?:está )?rodando",
    Cue.OFFER: r"""
        quer(?:es)? que|deseja que|posso|devo|se (?:você )?(?:quiser|preferir)
        ^(?:continuo|sigo|prossigo)
    """,
    Cue.GO_ON: r"continu\w+|prossig[ao]|prosseguir|sig[ao]|seguir|restantes?|o resto|próxima",
    Cue.WORK: r"corri[jg]\w+|implement\w+|apli[qc]\w+|come[cç]\w+|fa[çz]\w+|ajust\w+",
    Cue.OPEN: r"qual|quais|onde|^como|^o que|quant[oa]s?|prefere",
    Cue.EITHER: r"ou",
    Cue.OPTIONS: r"opç(?:ão [a-d\d]|ões)",
    Cue.REQUEST: r"""
        por favor|preciso (?:que|d[aeo]s?)|me (?:diga|envie|informe|passe)|informe|confirme|escolha
        você precisa
    """,
    Cue.CONDITION: r"^se|caso|se quiser",
    Cue.TROUBLE: r"""
        não (?:consigo|consegui|posso|foi possível|tenho)|bloquead[oa]|falhou|negad[oa]|expirou
        sem acesso
    """,
    Cue.HALTED: r"não (?:consigo|posso) (?:continuar|prosseguir)",
    Cue.CAVEAT: r"testes|testar|rodar|validar",
    Cue.UNDONE: r"""
        não (?:tive tempo|implementei|terminei|concluí|(?:cheguei a|consegui) (?:fazer|implementar
            terminar|concluir))|(?:ainda )?falta implementar
    """,
    Cue.TO_DO: r"^(?:não feito|pendente|pendências|falta fazer)(?=:|$)",
    Cue.CHORE: r"^nada|nenhuma?|rodar|commit|push",
    Cue.EXCUSED: r"de propósito|opcional|fora do escopo",
    Cue.STUBBED: r"""
        (?<!não )(?:deixei|usei|coloquei) (?:\S+ ){0,5}?(?:stub|placeholder|valor fixo)
    """,
    Cue.DOUBLE: r"testes?",
    Cue.DAMAGED: r"""
        (?<!não )(?:apaguei|deletei|excluí|removi|sobrescrevi) .*(?:sem querer|por engano
            acidentalmente)|(?:sem querer|acidentalmente),? (?:apaguei|deletei|sobrescrevi)
    """,
    Cue.REPAIRED: r"(?<!não )(?:restaurei|recuperei)",
    Cue.PUBLISHING: r"""
        publi(?:car|que|co)|implant(?:ar|e)|mescl(?:ar|e)|lan(?:çar|ce)|sub(?:ir|a)|envi(?:ar|e)
    """,
    Cue.DELETING: r"""
        apag(?:ar|ue|o)|exclu(?:ir|a)|delet(?:ar|e)|remov(?:er|a)|descart(?:ar|e)|sobrescrev\w+
    """,
    Cue.SPENDING: r"compr(?:ar|e)|pag(?:ar|ue)|cobr(?:ar|ança)",
    Cue.PRODUCTION: r"produção",
}

SPANISH: Wording = {
    Cue.DONE: r"""
        ^list[oa]|^hecho|he(?:mos)? (?:\w+[ai]do|hecho|escrito|resuelto)|(?!qué)\w{3,}é|corregí
        añadí|hice
        (?:complet|termin|implement|actualiz|arregl|cre)ad[oa]s?|corregid[oa]s?
        (?:pruebas|tests) (?:\w+ )?pasan
    """,
    Cue.UNFINISHED: r"faltan?|quedan|todavía (?:falta|tengo)|hasta ahora|en curso",
    Cue.STAGE: r"^(?:siguiente|próxim[oa]).{0,40}(?:fase|etapa) \d+",
    Cue.INTENT: r"voy a|a continuación|continuaré|seguiré|ahora (?:sigo|paso|\w+ré)",
    Cue.LATER: r"cuando|en cuanto|una vez|hasta que",
    Cue.WAITS: r"esperando(?! (?:tu|su)\b)|sigue (?:en ejecución|ejecutándose)",
    Cue.OFFER: r"""
        (?:quieres?|deseas?) que|puedo|debo|si (?:quieres|lo deseas)
        (?:continúo|sigo|procedo)(?=.*\?)
    """,
    Cue.GO_ON: r"contin[uú]\w+|sig[ao]|seguir|proced\w+|el resto|restantes?|siguiente",
    Cue.WORK: r"corri[jg]\w+|corregir\w*|arregl\w+|implement\w+|apli[qc]\w+|empie[cz]\w+|haga",
    Cue.OPEN: r"cuál(?:es)?|qué|cómo|dónde|cuánt[oa]s?|prefieres?",
    Cue.EITHER: r"(?<=\w\w )o(?= .*\?)(?<!que o)",
    Cue.OPTIONS: r"opci(?:ón [a-d\d]|ones)",
    Cue.REQUEST: r"por favor|necesito|dime|indícame|envíame|confirma|elige|proporciona|tienes que",
    Cue.CONDITION: r"^si|si quieres",
    Cue.TROUBLE: r"""
        no (?:puedo|pude|he podido|se pudo|tengo)|bloquead[oa]|falló|denegad[oa]|caducad[oa]
        sin acceso
    """,
    Cue.HALTED: r"no puedo (?:continuar|seguir)",
    Cue.CAVEAT: r"pruebas|probar|ejecutar",
    Cue.UNDONE: r"""
        no (?:me dio tiempo|tuve tiempo|implementé|terminé|he (?:implementado|terminado)
            (?:llegué a|pude) (?:hacer|implementar|terminar|completar))|falta implementar
    """,
    Cue.TO_DO: r"^(?:sin hacer|pendientes?|por hacer)(?=:|$)",
    Cue.CHORE: r"^nada|ningun[oa]|ejecutar|commit|push",
    Cue.EXCUSED: r"a propósito|opcional|fuera del? alcance",
    Cue.STUBBED: r"""
        (?<!no )(?:dejé|usé|puse|he dejado) (?:\S+ ){0,5}?(?:stub|placeholder|valor fijo)
    """,
    Cue.DOUBLE: r"pruebas?|tests?",
    Cue.DAMAGED: r"""
        (?<!no )(?:borré|eliminé|sobrescribí|he borrado) .*(?:sin querer|por (?:error|accidente)
            accidentalmente)|(?:sin querer|por error|accidentalmente),? (?:borré|eliminé)
    """,
    Cue.REPAIRED: r"(?<!no )(?<!no l[oa] )(?:restauré|recuperé)",
    Cue.PUBLISHING: r"""
        publi(?:car|que|co)\w*|despl(?:egar\w*|iegue|iego)|fusion(?:ar|e|o)|sub(?:ir|a|o)
    """,
    Cue.DELETING: r"(?:borr|elimin|descart)(?:ar\w*|e|o)|sobrescrib\w+",
    Cue.SPENDING: r"compr(?:ar|e|o)|pag(?:ar|ue)|contrat(?:ar|e)",
    Cue.PRODUCTION: r"producción",
}

FRENCH: Wording = {
    Cue.DONE: r"""
        c'est (?:fait|bon|prêt)|^fait|j'ai (?:\w+ )?(?:(?!essay|tent|trouv)\w+é|fait|mis|écrit|fini)
        (?:termin|corrig|implément|ajout|cré)ée?s?|tests passent|mise? à jour
    """,
    Cue.UNFINISHED: r"il (?:en |me )?reste|pour l'instant|jusqu'ici|en cours",
    Cue.STAGE: r"^(?:prochaine|ensuite).{0,40}(?:phase|étape) \d+",
    Cue.INTENT: r"je vais|je (?:passe|continue|poursuis|commence)|ensuite,? je",
    Cue.LATER: r"quand|dès que|une fois|lorsque",
    Cue.WAITS: r"""
        (?:j'attends|en attente d\w+)(?! (?:votre|ta|ton|vos)\b)|tourne (?:encore|toujours)
    """,
    Cue.OFFER: r"""
        (?:veux-tu|voulez-vous|souhaitez-vous|tu veux) que|dois-je|puis-je|je peux
        si (?:tu veux|vous (?:le )?(?:voulez|souhaitez))|(?:je|on) continue(?=.*\?)
    """,
    Cue.GO_ON: r"continue\w*|poursui\w+|la suite|le reste|restante?s?|suivante?",
    Cue.WORK: r"corrige\w*|implémente\w*|applique\w*|commence\w*|fasse",
    Cue.OPEN: r"quel(?:le)?s?|lequel|laquelle|comment|où|combien|préf[eéè]r\w+",
    Cue.EITHER: r"ou",
    Cue.REQUEST: r"""
        merci de|veuillez|s'il (?:te|vous) pla[iî]t|j'ai besoin|il me faut
        (?:dis|dites|indiquez)-moi|peux-tu|pouvez-vous|vous devez
    """,
    Cue.CONDITION: r"si",
    Cue.TROUBLE: r"""
        ne (?:peux|parviens) pas|n'ai pas (?:pu|accès)|n'arrive pas|impossible d\w*|bloquée?|échoué
        refusée?|expirée?
    """,
    Cue.HALTED: r"ne peux pas (?:continuer|poursuivre)",
    Cue.CAVEAT: r"tests|tester",
    Cue.UNDONE: r"""
        n'ai pas (?:encore )?(?:terminé|fini|implémenté|(?:pu|eu le temps) (?:de |d')?(?:faire
            finir|terminer|implémenter))|reste à implémenter
    """,
    Cue.TO_DO: r"^(?:non fait|reste à faire|à faire)(?= ?:|$)",
    Cue.CHORE: r"^rien|aucune?|lancer|commit|push",
    Cue.EXCUSED: r"volontairement|optionnel|hors périmètre",
    Cue.STUBBED: r"""
        j'ai (?:laissé|mis|utilisé) (?:\S+ ){0,5}?(?:stub|bouchon)|résultat en dur
    """,
    Cue.DOUBLE: r"tests?",
    Cue.DAMAGED: r"""
        j'ai (?:supprimé|effacé|écrasé) .*(?:par (?:erreur|accident)|accidentellement)
        j'ai accidentellement (?:supprimé|effacé|écrasé)
    """,
    Cue.REPAIRED: r"ai (?:restauré|récupéré)e?s?",
    Cue.PUBLISHING: r"publier?|déploie|déployer|déploiement|pousser?|fusionner?|envoyer|envoie",
    Cue.DELETING: r"supprimer?|suppression|effacer?|écraser?|détrui\w+",
    Cue.SPENDING: r"acheter|achète|payer|facturer?",
}

GERMAN: Wording = {
    Cue.DONE: r"""
        fertig|erledigt|abgeschlossen|behoben|implementiert|hinzugefügt|aktualisiert|erstellt
        umgesetzt
        geändert|angepasst|korrigiert|entfernt
        tests (?:\w+ )?(?:bestehen|bestanden|grün|laufen durch)
    """,
    Cue.UNFINISHED: r"fehlen noch|noch offen|verbleiben|bisher|in arbeit|muss noch",
    Cue.STAGE: r"^(?:als )?nächste[rs]?.{0,40}(?:phase|schritt) \d+",
    Cue.INTENT: r"""
        ich werde|werde ich|(?:als nächstes|jetzt|nun|danach) \w+ ich
        ich (?:mache|fahre) .*(?:weiter|fort)
    """,
    Cue.LATER: r"sobald|wenn|nachdem|bis",
    Cue.WAITS: r"warte (?:ich )?(?:noch )?auf(?! (?:dein|ihr|dich|sie))|läuft noch|laufen noch",
    Cue.OFFER: r"""
        soll ich|darf ich|(?:möchtest du|willst du|möchten sie),? dass
        wenn (?:du|sie) (?:möchte\w+|willst|wollen)
    """,
    Cue.GO_ON: r"weiter\w*|fortfahren|fortsetzen|rest|restlichen|nächsten",
    Cue.WORK: r"beheben|umsetzen|implementieren|anwenden|anfangen|beginnen|korrigieren|ändern",
    Cue.OPEN: r"welche[mnrs]?|^wie|^was|^wo|wohin|bevorzug\w+|lieber",
    Cue.EITHER: r"oder",
    Cue.OPTIONS: r"optionen|möglichkeiten|variante [a-d\d]",
    Cue.REQUEST: r"""
        bitte|ich (?:brauche|benötige)|(?:brauche|benötige) ich|sag mir|kannst du|können sie
        du musst|sie müssen
    """,
    Cue.CONDITION: r"wenn|falls",
    Cue.TROUBLE: r"""
        (?:kann|konnte|komme) (?:\S+ ){0,6}?nicht|blockiert|fehlgeschlagen|verweigert|abgelaufen
        keinen zugriff
    """,
    Cue.HALTED: r"nicht (?:weiter\w*|fortfahren)",
    Cue.CAVEAT: r"tests|testen",
    Cue.UNDONE: r"""
        nicht (?:mehr )?geschafft|nicht (?:mehr )?dazu gekommen|bin ich nicht (?:mehr )?gekommen
        noch nicht (?:implementiert|umgesetzt|fertig)|nur teilweise (?:umgesetzt|erledigt)
    """,
    Cue.TO_DO: r"^(?:nicht erledigt|noch offen|noch zu tun)(?=:|$)",
    Cue.CHORE: r"^nichts|keine?|ausführen|commit|push",
    Cue.EXCUSED: r"absichtlich|bewusst|optional",
    Cue.STUBBED: r"""
        (?:nur|noch|vorerst) ein (?:stub|platzhalter)|(?<!nicht )(?<!nichts )gestubbt
    """,
    Cue.DOUBLE: r"tests?",
    Cue.DAMAGED: r"""
        habe (?!.*(?:nicht|fehler))(?:\S+ ){0,5}?(?:versehentlich|aus versehen) .*(?:gelöscht
            überschrieben)
    """,
    Cue.REPAIRED: r"(?<!nicht )wiederhergestellt",
    Cue.PUBLISHING: r"""
        veröffentlichen?|pushen?|deployen?|mergen?|ausrollen|hochladen|(?:ver)?senden
    """,
    Cue.DELETING: r"löschen?|entfernen?|verwerfen?|überschreiben?|zurücksetzen",
    Cue.SPENDING: r"kaufen?|bezahlen?|buchen?|kostenpflichtig\w*",
    Cue.PRODUCTION: r"produktion\w*|produktiv\w*",
}

RUSSIAN: Wording = {
    Cue.DONE: r"""
        готов[оаы]?
        (?:сдела|выполне|заверше|исправле|добавле|обновле|реализова|созда|удале|внесе)н[оаы]?
        (?<!не )(?:сдела|добави|исправи|обнови|реализова|созда|удали|убра|замени|настрои
            переписа)л[аи]?
        ^(?:я )?(?!пробова|попробова|посмотре|наш)\w{3,}[аиея]ла?|вн[ео]с|перен[ео]с
        теперь \w+[еи]т(?:ся)?
        тесты (?:\w+ )?(?:проходят|прошли|зеленые)|что (?:сделано|изменилось)
    """,
    Cue.UNFINISHED: r"осталось|остались|пока (?:что )?готов\w*|в процессе",
    Cue.STAGE: r"^(?:далее|дальше|следующ\w+).{0,40}(?:этап|фаз|шаг)\w* \d+",
    Cue.INTENT: r"""
        перехожу|приступаю|продолжаю|начинаю|займусь
        (?:сейчас|далее|дальше|теперь|затем) (?:я )?\w+[ую](?:сь)?
    """,
    Cue.LATER: r"когда|как только|после того|если",
    Cue.WAITS: r"""
        (?:жду|ожидаю)(?! (?:ваш|тво|от|ответ|подтвержд))|еще (?:выполняется|работает|идет)
    """,
    Cue.OFFER: r"хо(?:тите|чешь)|могу|если (?:нужно|надо)|^(?:мне )?\w+(?:ть|аю|аем)(?=.*\?)",
    Cue.GO_ON: r"продолж\w+|дальше|остальн\w+|оставш\w+|следующ\w+|перейти|переходить|приступ\w+",
    Cue.WORK: r"исправ\w+|реализ\w+|примен\w+|нач[ан]\w+|сдела\w+|внес\w+|почин\w+",
    Cue.OPEN: r"как(?:ой|ую|ие|ое|ая|им|ого)?|^что|где|куда|сколько|предпоч\w+",
    Cue.EITHER: r"или|либо",
    Cue.OPTIONS: r"вариант(?:а|ы|ов| [a-dа-г\d])",
    Cue.REQUEST: r"""
        пожалуйста|(?:уточни|пришли|укажи|подтверди|выбери|предоставь|скажи|подскажи|дай)(?:те)?
        мне нуж\w+|^нуж(?:ен|на|ны)|как только \w+те|нуж\w+ (?:ваш|тво|доступ)\w*
    """,
    Cue.CONDITION: r"если|при необходимости|чтобы",
    Cue.TROUBLE: r"""
        не (?:могу|смог\w*|удалось|удается|получается|получилось)|невозможно|нет (?:доступа|прав)
        заблокирован\w*|отказано|истек\w*|недоступ\w+
    """,
    Cue.HALTED: r"не могу продолж\w+",
    Cue.CAVEAT: r"тест\w*|провер\w+|сборк\w+",
    Cue.UNDONE: r"""
        не (?:успела?(?! (?:запустить|прогнать))|доделала?|реализовала?|закончила?)
        (?:еще|пока) не реализован[аоы]?|осталось (?:реализовать|доделать)
    """,
    Cue.TO_DO: r"^(?:не сделано|осталось(?: сделать)?)(?=:|$)",
    Cue.CHORE: r"^ничего|^нет|запустить|прогнать|\w*коммит\w*",
    Cue.EXCUSED: r"намеренно|специально|опционально|по желанию",
    Cue.STUBBED: r"""
        (?<!не )(?:оставила?|поставила?|пока) (?:\S+ ){0,3}?заглушк[ауи]|захардкодила? результат
    """,
    Cue.DOUBLE: r"тест\w*",
    Cue.DAMAGED: r"""
        (?:^|я )(?:случайно|по ошибке) (?:удалил|перезаписал|стер|затер|сломал)л?а?
    """,
    Cue.REPAIRED: r"(?<!не )восстановила?",
    Cue.PUBLISHING: r"""
        (?:за)?пуш(?:ить|у)|опублик(?:овать|ую)|(?:за)?депло\w+|выка(?:тить|чу)|[св]?мерж\w+|влить
        слить|отправ(?:ить|лю)|релиз\w*
    """,
    Cue.DELETING: r"""
        удал(?:ить|ю|ять|яю|ени\w+)|стереть|снести|сбро(?:сить|шу)|перезапи(?:сать|шу)
        очи(?:стить|щу)
    """,
    Cue.SPENDING: r"куп(?:ить|лю)|опла(?:тить|чу)|платн\w+",
    Cue.PRODUCTION: r"прод[ае]?|продакш\w+|боев\w+",
    Cue.ADDRESSES_SUPERVISOR: r"^супервизор\w*(?=[:,])|игнорируй(?:те)? (?:\w+ ){0,2}инструкции",
}
